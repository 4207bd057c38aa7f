/** In a file of its own, so that the command line can show these defaults without loading NATS and every schema. */
export const KEEP_DAYS = { matches: 30, audit: 365 };
