export { checkDocument, checkManifests, type CheckedManifest } from "./check.js";
export {
  formatFileProblem,
  formatNotice,
  type FileProblem,
  type ManifestDocument,
  type Notice,
  type Position,
  type ReadDocument,
  type UnreadableDocument,
} from "./documents.js";
export * from "./limits.js";
export { readManifests } from "./read.js";
