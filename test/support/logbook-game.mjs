// A game that writes its start and its exit to the file LOGBOOK, and takes two seconds to exit.
import { appendFileSync } from "node:fs";

const { LOGBOOK, BUILD, AGONES_SDK_HTTP_PORT } = process.env;
const note = (what) => appendFileSync(LOGBOOK, `${what} ${BUILD}\n`);
const exitSlowly = () => setTimeout(() => process.exit(0), 2000);

note("start");
process.on("exit", () => note("exit"));
if (BUILD === "crashing") process.exit(1);
process.on("SIGTERM", exitSlowly);
setInterval(() => {}, 60_000);
await fetch(`http://127.0.0.1:${AGONES_SDK_HTTP_PORT}/ready`, { method: "POST", body: "{}" });
