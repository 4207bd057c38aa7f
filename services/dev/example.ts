import { createSocket } from "node:dgram";
import { readFileSync } from "node:fs";
import path from "node:path";
import { parse } from "yaml";
import { StadionError } from "../../protocol/errors.js";
import type { Fleet } from "../../protocol/resources/index.js";
import { connect, type Allocated } from "../client/index.js";
import { comesTrue, LOOPBACK, packageRoot } from "../lib/system/index.js";
import type { Api } from "../lib/api-client/api.js";
import { print } from "../lib/terminal/terminal.js";
import type { Endpoints } from "./endpoints.js";

const MANIFEST = "deploy/examples/fleet.yaml";
const FLEETS = "/apis/agones.dev/v1/namespaces/default/fleets";
const WAIT_SECONDS = 90;
const ANSWER_MS = 1000;
const DATAGRAMS_MAX = 30;

async function applyFleet(api: Api): Promise<string> {
  const fleet = parse(readFileSync(path.join(packageRoot, MANIFEST), "utf8")) as Fleet;
  const address = `${FLEETS}/${fleet.metadata.name}`;
  if (await api.find(address)) await api.mergePatch(address, fleet);
  else await api.request("POST", FLEETS, { body: fleet });
  print(`1. Applied ${MANIFEST}: the fleet "${fleet.metadata.name}", with ${fleet.spec.replicas} game servers.`);
  return fleet.metadata.name;
}

async function allocate(fleet: string, endpoints: Endpoints): Promise<Allocated> {
  const client = await connect(endpoints.nats);
  const allocation = await client.allocate({ fleet, waitSeconds: WAIT_SECONDS }).finally(() => client.close());
  if (allocation.state === "Allocated") return allocation;
  throw new StadionError("Unavailable", `the example fleet gave no server in ${WAIT_SECONDS} s: ${allocation.reason}`);
}

/** Undefined if no answer comes. */
async function ask(port: number, text: string): Promise<string | undefined> {
  let answer: string | undefined;
  const socket = createSocket("udp4", (datagram) => (answer = datagram.toString().trim()));
  socket.on("error", () => {});
  for (let sent = 0; sent < DATAGRAMS_MAX && answer === undefined; sent++) {
    socket.send(text, port, LOOPBACK);
    await comesTrue(() => answer !== undefined, ANSWER_MS);
  }
  socket.close();
  return answer;
}

/** Applies the example fleet, allocates a server and sends it a datagram, and prints each step. */
export async function playExample(api: Api, endpoints: Endpoints): Promise<void> {
  const fleet = await applyFleet(api);
  const { gameServerName, address, ports } = await allocate(fleet, endpoints);
  const port = ports[0]?.port ?? 0;
  print(`2. Allocated ${gameServerName} over NATS: players connect to ${address}:${port}.`);
  const answer = await ask(port, "hello");
  if (answer === undefined)
    throw new StadionError("Unavailable", `${gameServerName} did not answer on UDP port ${port}`);
  print(`3. Sent it "hello" over UDP, and it answered "${answer}".`);
  print("\nIn another terminal, try: npx stadion get gameservers");
}
