import type { IncomingMessage } from "node:http";
import { get } from "node:https";
import { createInterface } from "node:readline";
import { readKubeconfig, type ApiOptions } from "./api.js";
import { until } from "./wait.js";

/** Opens an answer of JSON lines. With `paused`, nothing is read before `resume`. */
export async function openWatch(
  kubeconfig: string,
  path: string,
  options: ApiOptions & { paused?: boolean; parse?: (line: string) => unknown } = {},
) {
  const { server, ca, token } = { ...readKubeconfig(kubeconfig), ...options };
  const headers = { authorization: `Bearer ${token}`, ...options.headers };
  const response = await new Promise<IncomingMessage>((resolve, reject) =>
    get(server + path, { ca, headers, agent: false }, resolve).on("error", reject),
  );
  const events: any[] = [];
  const ended = new Promise((resolve) => response.on("error", () => {}).once("close", resolve));
  const resume = () =>
    createInterface({ input: response })
      .on("error", () => {})
      .on("line", (line) => events.push((options.parse ?? JSON.parse)(line)));
  if (!options.paused) resume();
  return {
    status: response.statusCode,
    events,
    ended,
    resume,
    /** Each event as "TYPE name", once there are that many. */
    async summary(count: number): Promise<string[]> {
      await until(() => events.length >= count, `the watch has ${count} events`, { everyMs: 10 });
      return events.map(({ type, object }) => `${type} ${object.metadata?.name ?? object.code ?? ""}`.trim());
    },
    close: () => response.destroy(),
  };
}
