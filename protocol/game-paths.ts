/** Paths and globs inside a game's working folder. */

export const GAME_PATH_BYTES_MAX = 512;
export const COLLECT_PATTERNS_MAX = 16;
/** Of one server. A match's record lists them all. */
export const COLLECTED_FILES_MAX = 100;
/** Matching takes time that grows steeply with these, and a game chooses the names. */
const STARS_PER_NAME_MAX = 3;
const ALTERNATIVES_MAX = 8;

/** Without "./" and repeated slashes. */
export function plainPath(path: string): string {
  return path
    .split("/")
    .filter((step) => step !== "" && step !== ".")
    .join("/");
}

/** Completes "it …". */
export function gamePathError(path: string): string | undefined {
  if (path.startsWith("/")) return "is absolute";
  if (path.split("/").includes("..")) return 'has ".."';
  if (/\p{Cc}/u.test(path)) return "has a control character";
  if (new TextEncoder().encode(path).length > GAME_PATH_BYTES_MAX) return `is longer than ${GAME_PATH_BYTES_MAX} bytes`;
  return plainPath(path) === "" ? "names no file" : undefined;
}

export function globError(glob: string): string | undefined {
  const count = (text: string, sign: string): number => text.split(sign).length - 1;
  if (glob.includes("..")) return 'has ".."';
  if (glob.startsWith("!")) return 'begins with "!", and no pattern can leave files out';
  if (glob.split("/").some((name) => count(name, "*") > STARS_PER_NAME_MAX))
    return `has more than ${STARS_PER_NAME_MAX} stars in one name`;
  if (count(glob, ",") >= ALTERNATIVES_MAX) return `has more than ${ALTERNATIVES_MAX} alternatives`;
  return gamePathError(glob);
}
