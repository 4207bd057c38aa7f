export const FLEET_LABEL = "agones.dev/fleet";
export const GAME_SERVER_SET_LABEL = "agones.dev/gameserverset";
export const REGION_LABEL = "topology.kubernetes.io/region";
export const ROLE_LABEL = "stadion.dev/role";
/** A label on servers, and an annotation on sets. */
export const REVISION_LABEL = "stadion.dev/revision";
/** Derived from a server's set, so nothing that a user writes may set them. */
export const DERIVED_KEYS: readonly string[] = [ROLE_LABEL, REVISION_LABEL];
/** With the value "true", a match counts as full. Users set it, and it also shows a drain and an `undo --now`. */
export const CLOSED_LABEL = "stadion.dev/closed";

export const REVISION_ANNOTATION = REVISION_LABEL;
export const SCALE_DOWN_DEADLINE_ANNOTATION = "stadion.dev/scale-down-deadline";
/** On every server of a host that is drained with a deadline. */
export const DRAIN_DEADLINE_ANNOTATION = "stadion.dev/drain-deadline";
export const CHANGE_PLAN_ANNOTATION = "stadion.dev/change-plan";
export const SDK_VERSION_ANNOTATION = "agones.dev/sdk-version";
/** The release of Agones whose SDK server a game finds here. */
export const SDK_VERSION = "1.61.0";
export const LAST_ALLOCATED_ANNOTATION = "agones.dev/last-allocated";
export const ERRORED_AT_ANNOTATION = "agones.dev/errored-at";
export const DEV_ADDRESS_ANNOTATION = "agones.dev/dev-address";
export const CHANGE_CAUSE_ANNOTATION = "kubernetes.io/change-cause";
export const LAST_APPLIED_ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration";

/** The SDK's SetLabel and SetAnnotation put this before the game's key. */
export const SDK_METADATA_PREFIX = "agones.dev/sdk-";
/** What `SetAnnotation("loaded", …)` sets, and `waitLoadedSeconds` waits for. */
export const LOADED_ANNOTATION = `${SDK_METADATA_PREFIX}loaded`;

export const LABEL_LENGTH_MAX = 63;
export const SUBDOMAIN_LENGTH_MAX = 253;

const DNS_LABEL = /^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?$/;
const LABEL_WORD = /^[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?$/;
const LABEL_WORD_RULE = "must consist of letters, digits, '-', '_' or '.', and start and end with a letter or digit";

// Each validator returns what is wrong, or undefined. Length goes first, so that no pattern runs on a long text.

function tooLong(text: string, lengthMax: number): string | undefined {
  return text.length > lengthMax ? `must be no more than ${lengthMax} characters` : undefined;
}

/** For namespaces and containers. */
export function dnsLabelError(name: string): string | undefined {
  const rule = "must consist of lower case letters, digits or '-', and start and end with a letter or digit";
  return tooLong(name, LABEL_LENGTH_MAX) ?? (DNS_LABEL.test(name) ? undefined : rule);
}

/** For the name of a resource: DNS labels joined by dots. */
export function nameError(name: string, lengthMax: number = SUBDOMAIN_LENGTH_MAX): string | undefined {
  const rule = "must consist of lower case letters, digits, '-' or '.', and start and end with a letter or digit";
  return tooLong(name, lengthMax) ?? (name.split(".").every((part) => DNS_LABEL.test(part)) ? undefined : rule);
}

/** For the key of a label or an annotation: a name, with an optional `prefix/`. */
export function labelKeyError(key: string): string | undefined {
  const slash = key.indexOf("/");
  const prefixError = slash < 0 ? undefined : nameError(key.slice(0, slash));
  if (prefixError) return `prefix part ${prefixError}`;
  const name = key.slice(slash + 1);
  const error = tooLong(name, LABEL_LENGTH_MAX) ?? (LABEL_WORD.test(name) ? undefined : LABEL_WORD_RULE);
  return error && `name part ${error}`;
}

/** Unlike a label's, an annotation's prefix may have capitals. */
export function annotationKeyError(key: string): string | undefined {
  return labelKeyError(key.toLowerCase());
}

/** A fleet's longest name and a suffix: a set that is already stored may have a name this long. */
export const STORED_SET_NAME_MAX = LABEL_LENGTH_MAX + 6;

export function labelValueError(value: string, key?: string): string | undefined {
  const lengthMax = key === GAME_SERVER_SET_LABEL ? STORED_SET_NAME_MAX : LABEL_LENGTH_MAX;
  return tooLong(value, lengthMax) ?? (value === "" || LABEL_WORD.test(value) ? undefined : LABEL_WORD_RULE);
}
