/** What an agent shares with its keepers. The keeper itself runs from main.ts, in a process of its own. */
export { GameLogs, LOG_FILE_BYTES_MAX, type LogSummary } from "./game-logs.js";
export { HostLayout, logFolderPrefix, socketName } from "./layout.js";
export { speakLines } from "./line-socket.js";
