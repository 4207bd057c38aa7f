import path from "node:path";
import { formatTable, indent } from "../lib/terminal/table.js";
import type { Endpoints } from "./endpoints.js";
import { ATTACHED_FLEET } from "./attach.js";
import type { DevIdentity } from "./identity.js";
import type { DevOptions } from "./options.js";
import { MATCHMAKER, type planProcesses, type ProcessPlan, type ServerPlan } from "./plan.js";

export function addressesOf({ settings: { listen } }: ServerPlan): Pick<Endpoints, "http" | "api" | "grpc"> {
  const { host, http, api, grpc } = listen;
  return { http: `http://${host}:${http}`, api: `https://${host}:${api}`, grpc: `${host}:${grpc}` };
}

export function endpointsOf(
  { nats, servers, agents }: ReturnType<typeof planProcesses>,
  identity: DevIdentity,
  pidOf: (plan: ProcessPlan) => number,
): Endpoints {
  const first = addressesOf(servers[0] as ServerPlan);
  return {
    pid: process.pid,
    ...first,
    console: `${first.http}/?token=${identity.keys.adminToken}`,
    nats: { servers: nats.map(({ address }) => address), user: MATCHMAKER, pass: identity.matchmakerPassword },
    processes: [...servers, ...nats, ...agents].map((plan) => {
      return { role: plan.role, name: plan.name, pid: pidOf(plan), ...(plan.role === "server" && addressesOf(plan)) };
    }),
  };
}

/** `showsToken` is for a person at a terminal: output that goes to a file or a pipe is a log, and holds no secret. */
export function banner(options: DevOptions, endpoints: Endpoints, showsToken: boolean): string {
  const { data, hosts, runtime, attach, attachPort } = options;
  const endpointsFile = path.join(data, "endpoints.json");
  const rows = [
    ["Console", showsToken ? endpoints.console : `${endpoints.http} (to sign in, open "console" of ${endpointsFile})`],
    ["API", `${endpoints.api} (kubeconfig: ${path.join(data, "kubeconfig")})`],
    ["Allocate", `POST ${endpoints.http}/gameserverallocation, or gRPC on ${endpoints.grpc}`],
    ["NATS", `${endpoints.nats.servers.join(", ")} (user ${MATCHMAKER}; its password is in ${endpointsFile})`],
    ["Hosts", `${hosts}, with the ${runtime} runtime`],
  ];
  if (attach) rows.push(["Attach", `start your game on port ${attachPort}, then: stadion allocate ${ATTACHED_FLEET}`]);
  return `\nStadion is ready.\n\n${indent(formatTable(rows))}\n\nPress Ctrl-C to stop.`;
}
