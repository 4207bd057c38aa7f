export interface ListedProcess {
  role: "server" | "agent" | "nats";
  name: string;
  pid: number;
  http?: string;
  api?: string;
  grpc?: string;
}

/** The content of endpoints.json, which `stadion dev` writes once it is ready. */
export interface Endpoints {
  /** Of `stadion dev` itself. */
  pid: number;
  http: string;
  api: string;
  grpc: string;
  console: string;
  nats: { servers: string[]; user: string; pass: string };
  processes: ListedProcess[];
}
