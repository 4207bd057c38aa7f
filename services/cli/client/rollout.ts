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

async function steer(words: string[], options: ClientOptions, body: object): Promise<Fleet> {
  const { api, path } = await openFleet(words, options);
  return api.request<Fleet>("POST", `${path}/rollout`, { body });
}

export async function promote(words: string[], options: ClientOptions & { full?: boolean }): Promise<void> {
  const fleet = await steer(words, options, { verb: "promote", full: options.full });
  printOutcome(fleet, options.full ? "fully promoted" : "promoted", options.output);
}

export async function abort(words: string[], options: ClientOptions): Promise<void> {
  const fleet = await steer(words, options, { verb: "abort" });
  printOutcome(fleet, `aborted: revision ${fleet.status?.activeRevision} takes new matches`, options.output);
}

export async function retry(words: string[], options: ClientOptions): Promise<void> {
  const fleet = await steer(words, options, { verb: "retry" });
  printOutcome(fleet, `is trying revision ${fleet.status?.currentRevision} again`, options.output);
}

export async function undo(
  words: string[],
  options: ClientOptions & { toRevision?: number; now?: boolean },
): Promise<void> {
  // As in kubectl, revision 0 is the previous one.
  const fleet = await steer(words, options, {
    verb: "undo",
    toRevision: options.toRevision || undefined,
    now: options.now,
  });
  printOutcome(fleet, describeUndo(fleet), options.output);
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
