/** "1 server", "2 servers". */
export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

/** Copied by code point: a cut must not split a character, nor keep a large text in memory. */
export function cutTo(text: string, length: number): string {
  return text.length > length ? `${[...text.slice(0, length)].slice(0, -1).join("")}…` : text;
}

/** Begins the line that follows an ended server's output, and says how it ended. */
export const LOG_ENDING_PREFIX = "[stadion] ";

/** Ends the log of a match whose server outlived it. */
export const SERVER_WENT_ON = "the match is over, and its server went on";

/** Parts of a match's `filesMessage`. */
export const WAITING_FOR_STORE = "waiting on its host for the store";
export const NO_STORE = "the cluster has no --store";

/** A Host's message while its silence may be the control plane's own fault. */
export const HOSTS_IN_DOUBT = "Most hosts fell silent together, so none is given up: check NATS and the network";

/** How a server's note begins while something keeps its build from its host, and how its failure does if that lasts. */
export const WAITING_FOR_BUILD = "waiting for its build: ";
export const BUILD_FAILED = /\bcannot (download|unpack) (https?:|the build )/;
export const PULL_FAILED = /\bcannot pull \S+ \(/;

export function mebibytes(bytes: number): string {
  return `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** Part of the message of a failure that the host's disk may have caused. */
export const HOST_SHORT_OF_DISK = "its host was short of disk";
/** Begins each of a server's notes about a limit of the SDK that its game has reached. */
export const SDK_LIMIT_REACHED = "the game reached an SDK limit";
/** Begins a server's note once its SDK has closed a connection because of who made it. */
export const SDK_REFUSED_CALLER = "the SDK has refused a caller";
/** Begins a server's note while its host's reports of it are dropped. */
export const REPORT_UNREADABLE = "its host's report of it is invalid";
/** For an agent that was started on another's folder, or on a copy of it. */
export const JOIN_ANEW =
  "to join as a host of its own, give an empty --data, another --name, and --join with a token from `stadion credential create NAME --role join`";
/** Begins the failure, or the note, of a server whose game is not on the port that it was told. */
export const LISTENS_ELSEWHERE = "the game listens on its containerPort";
/** Matches the failure of a server that a probe of its template has ended. */
export const PROBE_FAILED = /^the (startup|liveness)Probe of /;

/** Each begins a server's note about its `spec.probe`: before its first success, after it, and when it cannot be made. */
export const PROBE_NOT_PASSED = "its probe has not passed";
export const PROBE_FAILING = "its probe is failing";
export const PROBE_SKIPPED = "its host cannot run its probe";
/** Each begins the failure of a server that its `spec.probe` has ended. */
export const PROBE_NEVER_PASSED = "its probe did not pass";
export const PROBE_GAVE_OUT = "its probe failed";
/** Each begins a server's note about its `spec.onAllocate`. */
export const HOOK_RUNNING = "onAllocate is still running";
export const HOOK_FAILED = "onAllocate failed";

/** Quoted, if a shell would read it as anything but one word. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}

/** Follows the field's name in a server's note. */
export const CPU_NOT_LIMITED = "is not enforced, since its host has no cgroups for games";
export const GIVE_CGROUPS =
  "Run the agent from Stadion's systemd unit, or by hand under `systemd-run --scope -p Delegate=yes`.";
export const HOST_OUT_OF_MEMORY = "was killed because its host ran out of memory";
