import { readFileSync } from "node:fs";
import type { IncomingHttpHeaders } from "node:http";
import { Agent, request, type RequestOptions } from "node:https";
import { parse } from "yaml";
import type { Cause } from "../../protocol/explanation.js";
import type { GameServer } from "../../protocol/resources/index.js";
import { until } from "./wait.js";

export interface ApiOptions {
  body?: unknown;
  headers?: Record<string, string>;
  /** In place of the admin's. Null sends none. */
  token?: string | null;
  /** Another gateway's `api` address. */
  server?: string;
}

export interface ApiResponse {
  status: number;
  headers: IncomingHttpHeaders;
  /** Parsed if it is JSON. */
  body: any;
}

export function readKubeconfig(file: string): { server: string; ca: string; token: string } {
  const { clusters, users } = parse(readFileSync(file, "utf8"));
  const { server, "certificate-authority-data": ca } = clusters[0].cluster;
  return { server, ca: Buffer.from(ca, "base64").toString(), token: users[0].user.token };
}

const CLUSTER_WIDE = ["Namespace", "Host", "HostPool", "Credential"];

function collectionOf({ apiVersion, kind, metadata }: any): string {
  const group = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  const namespace = CLUSTER_WIDE.includes(kind) ? "" : `/namespaces/${metadata?.namespace ?? "default"}`;
  return `${group}${namespace}/${kind.toLowerCase().replace(/y$/, "ie")}s`;
}

/** Tests poll, and a handshake costs three times as much as the read that follows it. */
const keptConnections = new Agent({ keepAlive: true, timeout: 1000 });

function send(url: string, options: RequestOptions, body: string | undefined): Promise<ApiResponse> {
  // A gateway may have closed a kept connection, so only a request that can be sent again uses one.
  const agent = options.method === "GET" && body === undefined && keptConnections;
  return new Promise((resolve, reject) => {
    let isAnswered = false;
    const outgoing = request(url, { ...options, agent }, (response) => {
      isAnswered = true;
      let text = "";
      response.setEncoding("utf8").on("data", (chunk) => (text += chunk));
      response.on("error", reject).on("end", () => {
        const isJson = text !== "" && response.headers["content-type"]?.includes("json");
        resolve({ status: response.statusCode!, headers: response.headers, body: isJson ? JSON.parse(text) : text });
      });
    });
    if (body) outgoing.setHeader("content-length", Buffer.byteLength(body));
    outgoing.on("error", (error) =>
      outgoing.reusedSocket && !isAnswered ? send(url, options, body).then(resolve, reject) : reject(error),
    );
    outgoing.end(body);
  });
}

/** Calls the HTTPS API as the holder of a kubeconfig. */
export function apiClient(kubeconfig: string) {
  function api(method: string, path: string, options: ApiOptions = {}): Promise<ApiResponse> {
    const { server, ca, token } = { ...readKubeconfig(kubeconfig), ...options };
    const headers = {
      "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
      ...(token && { authorization: `Bearer ${token}` }),
      ...options.headers,
    };
    const body = options.body === undefined ? undefined : JSON.stringify(options.body);
    return send(server + path, { method, ca, headers }, body);
  }

  function bodyOf({ status, body }: ApiResponse): any {
    if (status >= 300) throw new Error(`the API answered ${status}: ${body?.message ?? JSON.stringify(body)}`);
    return body;
  }

  /** Creates the object, or replaces the one of that name. Throws if the API refuses. */
  async function apply(object: any): Promise<any> {
    const created = await api("POST", collectionOf(object), { body: object });
    if (created.status !== 409) return bodyOf(created);
    const path = `${collectionOf(object)}/${object.metadata.name}`;
    const { resourceVersion } = bodyOf(await api("GET", path)).metadata;
    return bodyOf(await api("PUT", path, { body: { ...object, metadata: { ...object.metadata, resourceVersion } } }));
  }

  async function servers({ fleet = "", state = "", namespace = "default" } = {}): Promise<GameServer[]> {
    const query = fleet && `?labelSelector=${encodeURIComponent(`agones.dev/fleet=${fleet}`)}`;
    const { items } = bodyOf(await api("GET", `/apis/agones.dev/v1/namespaces/${namespace}/gameservers${query}`));
    return items.filter((server: GameServer) => !state || server.status?.state === state);
  }

  /** Waits until exactly this many of the fleet's servers are Ready, and gives them. */
  function untilReady(fleet: string, count: number, namespace = "default"): Promise<GameServer[]> {
    const check = async () => {
      const ready = await servers({ fleet, namespace, state: "Ready" });
      return ready.length === count && ready;
    };
    return until(check, `${fleet} has ${count} Ready servers`, { everyMs: 100 });
  }

  /** Waits until `why` gives the object at this path a cause with this code and such a message, and gives the cause. */
  function untilCause(path: string, code: Cause["code"], message = /^/): Promise<Cause> {
    const check = async () => {
      const causes: Cause[] = bodyOf(await api("GET", `${path}/why`)).causes;
      const found = causes.find((cause) => cause.code === code && message.test(cause.message));
      if (!found) throw new Error(`the causes are ${JSON.stringify(causes)}`);
      return found;
    };
    return until(check, `${path} has the cause ${code}`, { everyMs: 200 });
  }

  return { api, apply, servers, untilReady, untilCause };
}

/** A Fleet whose one container and game server spec can be added to. */
export function fleetManifest(
  name: string,
  replicas: number,
  { namespace = "default", container = {}, server = {}, spec = {} } = {},
): any {
  const template = { spec: { containers: [{ name: "game", image: "game:1", ...container }] } };
  return {
    apiVersion: "agones.dev/v1",
    kind: "Fleet",
    metadata: { name, namespace },
    spec: {
      replicas,
      template: { spec: { ports: [{ name: "default", containerPort: 7654 }], template, ...server } },
      ...spec,
    },
  };
}
