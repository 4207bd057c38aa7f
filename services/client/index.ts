export type { ErrorCode } from "../../protocol/errors.js";
export { connect, createClient } from "./client.js";
export * from "./types.js";
