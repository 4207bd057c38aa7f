/**
 * The keeper's process. An agent starts it, detached, with its settings as the one argument. To stay small, the keeper
 * imports values from the leaves of protocol/resources, never from its index, which builds every schema.
 */
import { createServer, type Server } from "node:net";
import { REWRITE_FOLDER_SIGNAL, type KeeperSettings } from "../../../protocol/messages/host-keeper.js";
import { logError } from "./error-log.js";
import { Keeper } from "./keeper.js";
import { HostLayout, socketName } from "./layout.js";

/** How long the agent that started this keeper may take to connect. */
const FIRST_AGENT_WAIT_MS = 30_000;

const settings = JSON.parse(process.argv[2] ?? "") as KeeperSettings;
const keeper = new Keeper(settings, exit);
const firstAgentWait = setTimeout(exit, FIRST_AGENT_WAIT_MS);
const layout = new HostLayout(settings.dataDir);
let server = listen().once("listening", () => {
  // From here on an error about one game must not break the SDK streams of all the others.
  process.on("uncaughtException", (error) => logError("finish a task", error));
});

function listen(): Server {
  process.chdir(layout.keepers);
  return createServer((socket) => {
    clearTimeout(firstAgentWait);
    keeper.connect(socket);
  }).listen(socketName(settings.id));
}

function exit(): void {
  server.close();
  process.exit(0);
}

process.on(REWRITE_FOLDER_SIGNAL, () => {
  keeper.rewriteFiles();
  server.close();
  server = listen();
});
