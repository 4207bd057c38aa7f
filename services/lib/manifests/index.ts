export { checkDocument, checkManifests, type CheckedManifest } from "./check.js";
export { formatFileProblem, formatNotice } from "./documents.js";
export type * from "./documents.js";
export * from "./limits.js";
export { readManifests } from "./read.js";
