/** All that is used of zip.js. The build bundles this file, so the library is no dependency of the package. */
export { configure, Reader, ZipReader } from "@zip.js/zip.js/lib/zip-core.js";
