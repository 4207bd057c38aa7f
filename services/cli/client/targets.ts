// The commands import single modules of protocol/resources: its index loads all of admission, which slows their start.
import { StadionError } from "../../../protocol/errors.js";
import type { ResourceKind } from "../../../protocol/resources/index.js";
import { findKind, RESOURCE_KINDS } from "../../../protocol/resources/kinds.js";
import { nameError } from "../../../protocol/resources/labels.js";

export interface Target {
  kind: ResourceKind;
  name?: string;
}

const ALL = ["fleets", "gameserversets", "gameservers", "fleetautoscalers"];

export function kindOf(word: string): ResourceKind {
  const kind = findKind(word);
  if (kind) return kind;
  const known = RESOURCE_KINDS.map(({ plural }) => plural).join(", ");
  throw new StadionError("Invalid", `"${word}" is not a kind of resource. The kinds are: ${known}`);
}

/** Reads `KIND`, `KIND,KIND`, `all`, `KIND NAME...` and `KIND/NAME...`, as kubectl does. */
export function parseTargets(words: string[]): Target[] {
  const [first = "", ...names] = words;
  if (first.includes("/")) return words.map(parsePair);
  const kinds = first.split(",").flatMap((word) => (word === "all" ? ALL.map(kindOf) : [kindOf(word)]));
  return kinds.flatMap((kind): Target[] => (names.length ? names.map((name) => named(kind, name)) : [{ kind }]));
}

/** Exactly one object. */
export function parseTarget(words: string[]): Required<Target> {
  const [target, ...others] = parseTargets(words);
  if (target?.name !== undefined && others.length === 0) return { kind: target.kind, name: target.name };
  throw new StadionError(
    "Invalid",
    `"${words.join(" ")}" does not name one object: write KIND NAME, as in "fleet arena"`,
  );
}

/** For a command that takes one kind only: `arena`, but also kubectl's `fleet/arena` and `fleet arena`. */
export function parseNameOf(plural: string, words: string[]): Required<Target> {
  const kind = kindOf(plural);
  const [only = ""] = words;
  const target = words.length === 1 && !only.includes("/") ? named(kind, only) : parseTarget(words);
  if (target.kind === kind) return target;
  throw new StadionError("Invalid", `this command takes a ${kind.kind}, not a ${target.kind.kind}`);
}

function parsePair(word: string): Target {
  const [kind = "", name = "", ...rest] = word.split("/");
  if (name !== "" && rest.length === 0) return named(kindOf(kind), name);
  throw new StadionError("Invalid", `"${word}" is not KIND/NAME: write every object so, or give KIND NAME`);
}

function named(kind: ResourceKind, name: string): Required<Target> {
  // An empty name, as from a shell variable that is not set, would address the whole collection.
  const problem = nameError(name);
  if (problem) throw new StadionError("Invalid", `"${name}" is not a name: it ${problem}`);
  return { kind, name };
}

/** Without a namespace, the path spans all of them. */
export function pathOf(kind: ResourceKind, namespace: string | undefined, name?: string, subresource?: string): string {
  const scope = kind.namespaced && namespace !== undefined ? ["namespaces", namespace] : [];
  const steps = [...scope, kind.plural, name, subresource].filter((step) => step !== undefined);
  return `/${kind.group ? "apis" : "api"}/${kind.apiVersion}/${steps.map(encodeURIComponent).join("/")}`;
}
