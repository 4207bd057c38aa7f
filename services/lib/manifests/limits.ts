/** As much as Kubernetes takes in one request. */
export const MANIFEST_BYTES_MAX = 3 * 1024 * 1024;
export const MANIFEST_DEPTH_MAX = 64;
/** Words, signs and line breaks of YAML: about 60,000 ordinary lines. Parsing time follows this, not the bytes. */
export const MANIFEST_TOKENS_MAX = 500_000;
export const MANIFEST_DOCUMENTS_MAX = 5000;
/** The values that all of a file's aliases may stand for. */
export const ALIASED_VALUES_MAX = 100_000;
