/** The same as the limit of one request to Kubernetes. */
export const MANIFEST_BYTES_MAX = 3 * 1024 * 1024;
export const MANIFEST_DEPTH_MAX = 64;
/** Words, signs and line breaks of YAML: about 60,000 ordinary lines. Parsing time depends on this count. */
export const MANIFEST_TOKENS_MAX = 500_000;
export const MANIFEST_DOCUMENTS_MAX = 5000;
/** How many values all of a file's aliases may expand to. */
export const ALIASED_VALUES_MAX = 100_000;
