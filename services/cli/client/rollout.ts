import { StadionError } from "../../../protocol/errors.js";
import type { Fleet } from "../../../protocol/resources/index.js";
import { connect, type Api } from "../../lib/api-client/api.js";
import type { ClientOptions } from "./options.js";
import { printOutcome } from "./output.js";
import { parseNameOf, pathOf } from "./targets.js";

export interface FleetAccess {
  api: Api;
  name: string;
  path: string;
}

export async function openFleet(words: string[], options: ClientOptions): Promise<FleetAccess> {
  const { kind, name } = parseNameOf("fleets", words);
  const api = await connect(options);
  return { api, name, path: pathOf(kind, api.namespace, name) };
}

async function steer(
  words: string[],
  options: ClientOptions,
  body: object,
  say: (fleet: Fleet) => string,
): Promise<void> {
  const { api, path } = await openFleet(words, options);
  const fleet = await api.request<Fleet>("POST", `${path}/rollout`, { body });
  printOutcome(fleet, say(fleet), options.output);
}

export function promote(words: string[], options: ClientOptions & { full?: boolean }): Promise<void> {
  return steer(words, options, { verb: "promote", full: options.full }, () =>
    options.full ? "fully promoted" : "promoted",
  );
}

export function abort(words: string[], options: ClientOptions): Promise<void> {
  return steer(
    words,
    options,
    { verb: "abort" },
    ({ status }) => `aborted: revision ${status?.activeRevision} takes new matches`,
  );
}

export function retry(words: string[], options: ClientOptions): Promise<void> {
  return steer(
    words,
    options,
    { verb: "retry" },
    ({ status }) => `is trying revision ${status?.currentRevision} again`,
  );
}

export function undo(words: string[], options: ClientOptions & { toRevision?: number; now?: boolean }): Promise<void> {
  // As in kubectl, revision 0 is the previous one.
  const body = { verb: "undo", toRevision: options.toRevision || undefined, now: options.now };
  return steer(words, options, body, describeUndo);
}

/** Unless it is fast-tracked, an undo is a release like any other, and the bad build serves until its gates are passed. */
function describeUndo({ metadata, status }: Fleet): string {
  const { currentRevision, activeRevision } = status ?? {};
  if (currentRevision === activeRevision) return `rolled back: that template now runs as revision ${currentRevision}`;
  return (
    `is rolling back, as revision ${currentRevision}. Revision ${activeRevision} still takes new matches; ` +
    `"stadion rollout status ${metadata.name}" follows it`
  );
}

export async function pause(words: string[], options: ClientOptions): Promise<void> {
  const { api, name, path } = await openFleet(words, options);
  if ((await api.get<Fleet>(path)).spec.paused)
    throw new StadionError("NotApplicable", `fleet ${name} is already paused`);
  printOutcome(await api.mergePatch<Fleet>(path, { spec: { paused: true } }), "paused", options.output);
}

export async function resume(words: string[], options: ClientOptions): Promise<void> {
  const { api, name, path } = await openFleet(words, options);
  const { spec, status } = await api.get<Fleet>(path);
  if (!spec.paused) {
    const gate = status?.pauseConditions?.length ? `. It waits at a gate, which "stadion rollout promote" passes` : "";
    throw new StadionError("NotApplicable", `fleet ${name} was not halted by "rollout pause"${gate}`);
  }
  printOutcome(await api.mergePatch<Fleet>(path, { spec: { paused: null } }), "resumed", options.output);
}

export async function restart(words: string[], options: ClientOptions & { in?: number }): Promise<void> {
  const { api, path } = await openFleet(words, options);
  const restartAt = new Date(Date.now() + (options.in ?? 0)).toISOString();
  const fleet = await api.mergePatch<Fleet>(path, { spec: { restartAt } });
  printOutcome(fleet, options.in ? `restarts at ${restartAt}` : "restarting", options.output);
}
