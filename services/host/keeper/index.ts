/** What an agent shares with its keepers. The keeper itself runs from main.ts, in a process of its own. */
export { findEngine } from "./container/engine.js";
export { removeLeftovers } from "./container/leftovers.js";
export { COLLECTED_LIST, type Collected } from "./files/collect.js";
export { folderBytes } from "./server-folder.js";
export { GameLogs, LOG_FILE_BYTES_MAX, LOOK_BACK_BYTES, type LogSummary } from "./game-logs.js";
export { GameStore } from "./game-store.js";
export { HostLayout, logFolderPrefix, socketName } from "./layout.js";
export { jsonLines } from "./json-lines.js";
export { liveProcesses, readProcessFile, sharesOurProcesses } from "./process/process-table.js";
export { killProcessesOf, serverProcesses, serversWithProcesses } from "./process/server-processes.js";
export { residentBytes } from "./process/memory-limit.js";
export { Cgroup, textOf, write, type Counters, type ServerCounters } from "./cgroups/cgroup.js";
export { GameCgroups } from "./cgroups/game-cgroups.js";
export { containerCounters } from "./container/container-counters.js";
export { tryConfining } from "./confine/start.js";
export { asRunByEarlierRelease } from "./pod/earlier-release.js";
