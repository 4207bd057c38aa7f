import { randomUUID } from "node:crypto";
import path from "node:path";
import { readJsonFile, writeJsonFile } from "../../services/lib/system/index.js";
import { fleetManifest, type Dev } from "./dev.js";
import { until } from "./wait.js";

/** It runs whatever JavaScript appears in a file called *.order in its folder. */
const SCRIPT = `
const fs = require("fs");
const sdk = (call) => fetch("http://127.0.0.1:" + process.env.AGONES_SDK_HTTP_PORT + "/" + call, { method: "POST", body: "{}" });
console.log("booted");
sdk("ready");
setInterval(() => {
  for (const name of fs.readdirSync(".").filter((each) => each.endsWith(".order"))) {
    const order = fs.readFileSync(name, "utf8");
    fs.rmSync(name);
    eval(order);
  }
}, 20);`;

export const SERVERS = "/apis/agones.dev/v1/namespaces/default/gameservers";
export const MATCHES = "/apis/stadion.dev/v1alpha1/namespaces/default/matches";

export function fileFleet(name: string, collect?: object, container: object = {}): object {
  const server = { health: { disabled: true }, collect };
  return fleetManifest(name, 1, { container: { command: [process.execPath, "-e", SCRIPT], ...container }, server });
}

/** Kills dev's only agent for good. Dev would start it again two seconds later, unless its host had been retired. */
export async function loseHost(dev: Dev): Promise<void> {
  const file = path.join(dev.dir, "hosts/host-0/host.json");
  writeJsonFile(file, { ...readJsonFile<object>(file), isRetired: true });
  await dev.kill("agent");
}

/** A match on a fleet made by `fileFleet`. */
export async function startMatch(dev: Dev, fleet: string, request: object = {}) {
  const grant = await dev.allocate(fleet, { waitSeconds: 55, ...request });
  const { gameServerName: server, matchName: match } = grant as { gameServerName: string; matchName: string };
  const log = async (): Promise<string> => (await dev.api("GET", `${MATCHES}/${match}/log`)).body;
  async function order(script: string): Promise<void> {
    const command = ["sh", "-c", `printf %s "$0" >draft && mv draft ${randomUUID()}.order`, script];
    const { status, body } = await dev.api("POST", `${SERVERS}/${server}/exec`, { body: { command } });
    if (status !== 200) throw new Error(body.message);
  }
  return {
    server,
    match,
    log,
    order,
    /** `expression` is JavaScript whose value ends in `shown`. */
    async print(shown: string, expression = JSON.stringify(shown)): Promise<void> {
      await order(`console.log(${expression})`);
      await until(async () => (await log()).includes(shown), `the log shows ${shown}`);
    },
    status: async () => (await dev.api("GET", `${MATCHES}/${match}`)).body.status,
  };
}
