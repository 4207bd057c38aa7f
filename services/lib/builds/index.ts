export { checkArchive } from "./check.js";
export { archiveFormat } from "./format.js";
export { staysInside } from "./links.js";
export { packFolder, type Archive } from "./pack.js";
