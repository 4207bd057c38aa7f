/** Holds watches of every GameServer open, away from the process that measures latency. */
import { watch } from "./watch.js";

const [kubeconfig, count] = process.argv.slice(2);
const path = "/apis/agones.dev/v1/namespaces/default/gameservers?watch=true";
let bytes = 0;

for (let opened = 0; opened < Number(count); opened++) {
  const events = await watch(kubeconfig!, path);
  events.on("data", (chunk: Buffer) => (bytes += chunk.length));
  // A watch that has been dropped is no load, and the case must not pass for that.
  events.on("close", () => process.exit(1));
}
process.send!("ready");
process.on("message", () => process.send!(bytes));
process.on("disconnect", () => process.exit());
