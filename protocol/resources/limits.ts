/** A resource must fit in a journal batch several times over, beside the records that it causes. */
export const RESOURCE_BYTES_MAX = 96 * 1024;
/** A Secret or a ConfigMap may instead fill a batch. Its values count as the bytes that a game gets. */
export const SOURCE_BYTES_MAX = 1000 * 1024;
/** The same, with its managedFields. */
export const STORED_SOURCE_BYTES_MAX = 1016 * 1024;
/** The same as JSON, where base64 and escapes add to it. Kubernetes' limit for a request is the same. */
export const SOURCE_JSON_BYTES_MAX = 3 * 1024 * 1024;
export const RESOURCE_DEPTH_MAX = 32;
/** Past this many, further problems of one resource are counted and not listed. */
export const PROBLEMS_MAX = 100;

export const REPLICAS_MAX = 1_000_000;
export const PORTS_MAX = 64;
/** Hosts repeat the name in their reports, which a supervisor refuses whole if one is too long. */
export const PORT_NAME_LENGTH_MAX = 128;
export const COUNTERS_MAX = 1000;
export const LISTS_MAX = 1000;
export const LIST_CAPACITY_MAX = 1000;
export const PRIORITIES_MAX = 32;
export const REVISION_HISTORY_MAX = 100;
/** Every revision keeps the values of each, and all of those go in one turn when the Fleet does. */
export const RELEASED_CONFIG_MAPS_MAX = 8;
export const CANARY_STEPS_MAX = 100;
export const ANALYSIS_METRICS_MAX = 32;
/** Every measurement rewrites the record of its run. */
export const MEASUREMENT_INTERVAL_MS_MIN = 100;
export const CHAIN_ENTRIES_MAX = 64;

export const ALLOCATION_SELECTORS_MAX = 100;
export const LATENCY_PLAYERS_MAX = 256;
export const LATENCY_REGIONS_MAX = 64;
export const LATENCY_MS_MAX = 60_000;
export const POLICY_ENDPOINTS_MAX = 16;
export const REQUEST_ID_LENGTH_MAX = 128;
export const WAIT_SECONDS_MAX = 600;
export const SELECTOR_LENGTH_MAX = 8192;
export const PATCH_OPERATIONS_MAX = 10_000;
/** Above the limit of a resource, because the object that is patched also has its status. */
export const PATCH_BYTES_MAX = 256 * 1024;

export const INT32_MAX = 2 ** 31 - 1;
/**
 * The largest 64-bit field that is kept. Whole numbers are exact up to 2^53 and round to the nearest double above it.
 * 2^63 - 1 would round up to 2^63, which a Go client cannot read back, so it becomes the double just below.
 */
export const INT64_MAX = 2 ** 63 - 1024;
