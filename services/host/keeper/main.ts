/**
 * The keeper's process. An agent starts it, detached, with its settings as the one argument. To stay small, the keeper
 * imports values from the leaves of protocol/resources, never from its index, which builds every schema.
 */
import { createServer } from "node:net";
import type { KeeperSettings } from "../../../protocol/messages/host-keeper.js";
import { complain } from "./error-log.js";
import { Keeper } from "./keeper.js";
import { HostLayout, socketName } from "./layout.js";

const CHORES_EVERY_MS = 250;
/** How long the agent that started this keeper may take to connect. */
const FIRST_AGENT_WAIT_MS = 30_000;

const settings = JSON.parse(process.argv[2] ?? "") as KeeperSettings;
const keeper = new Keeper(settings);
let mayExitAt = performance.now() + FIRST_AGENT_WAIT_MS;

process.chdir(new HostLayout(settings.dataDir).keepers);
const server = createServer((socket) => {
  mayExitAt = 0;
  keeper.connect(socket);
});
server.listen(socketName(settings.id), () => {
  // From here on a slip over one game must not break the SDK streams of all the others.
  process.on("uncaughtException", (error) => complain("finish a task", error));
});

setInterval(() => {
  keeper.trimLogs();
  if (performance.now() < mayExitAt || !keeper.isDone) return;
  server.close();
  process.exit(0);
}, CHORES_EVERY_MS);
