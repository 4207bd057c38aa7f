import { readdirSync } from "node:fs";

/** The stored formats that have a fixture. A format gets one when it is released. */
export const RELEASED_FORMATS = readdirSync(new URL("../fixtures", import.meta.url)).flatMap(
  (name) => /^format-(\d+)$/.exec(name)?.slice(1).map(Number) ?? [],
);
