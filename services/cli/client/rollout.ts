import { StadionError } from "../../../protocol/errors.js";
import type { ExpectedRelease } from "../../../protocol/messages/index.js";
import type { Fleet } from "../../../protocol/resources/index.js";
import { releaseSeenIn, type RevisionSummary } from "../../../protocol/revisions.js";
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

export async function revisionsOf({ api, path }: FleetAccess): Promise<RevisionSummary[]> {
  return (await api.get<{ revisions: RevisionSummary[] }>(`${path}/history`)).revisions;
}

interface VerbOptions extends ClientOptions {
  expectRevision?: number;
  expectStep?: number;
  expectState?: ExpectedRelease["state"];
}

/** `seen` is what the command itself has just read. The flags go before it. */
function steer(
  { api, path }: FleetAccess,
  body: object,
  options: VerbOptions,
  seen: ExpectedRelease = {},
): Promise<Fleet> {
  const {
    expectRevision: revision = seen.revision,
    expectStep: step = seen.step,
    expectState: state = seen.state,
  } = options;
  return api.request<Fleet>("POST", `${path}/rollout`, {
    body: { ...body, expect: { ...seen, revision, step, state } },
  });
}

export async function promote(words: string[], options: VerbOptions & { full?: boolean }): Promise<void> {
  const access = await openFleet(words, options);
  const { spec, status } = await access.api.get<Fleet>(access.path);
  // Two commands that find the same pause end that one, and not the next as well.
  const seen = status?.phase === "Paused" && !options.full ? releaseSeenIn(status, spec.paused) : undefined;
  const fleet = await steer(access, { verb: "promote", full: options.full }, options, seen);
  printOutcome(fleet, options.full ? "fully promoted" : "promoted", options.output);
}

export async function abort(words: string[], options: VerbOptions): Promise<void> {
  const fleet = await steer(await openFleet(words, options), { verb: "abort" }, options);
  printOutcome(fleet, `aborted: revision ${fleet.status?.activeRevision} takes new matches`, options.output);
}

export async function retry(words: string[], options: VerbOptions): Promise<void> {
  const fleet = await steer(await openFleet(words, options), { verb: "retry" }, options);
  printOutcome(fleet, `is trying revision ${fleet.status?.currentRevision} again`, options.output);
}

export async function undo(
  words: string[],
  options: VerbOptions & { toRevision?: number; now?: boolean },
): Promise<void> {
  const access = await openFleet(words, options);
  const revisions = await revisionsOf(access);
  // As in kubectl, revision 0 is the previous one.
  const toRevision = options.toRevision || revisions.find(({ undoTarget }) => undoTarget)?.revision;
  const seen = { revision: revisions.at(-1)?.revision };
  const fleet = await steer(access, { verb: "undo", toRevision, now: options.now }, options, seen);
  const images = revisions.find(({ revision }) => revision === toRevision)?.images.join(", ");
  printOutcome(fleet, describeUndo(fleet, `revision ${toRevision}${images ? ` (${images})` : ""}`), options.output);
}

/** Unless it is fast-tracked, an undo is a release like any other, and the bad build serves until its gates are passed. */
function describeUndo({ metadata, status }: Fleet, target: string): string {
  const { currentRevision, activeRevision, previewRevision } = status ?? {};
  if (currentRevision === activeRevision)
    return `rolled back to ${target}, which now runs as revision ${currentRevision}`;
  return (
    `is rolling back to ${target}, as revision ${currentRevision}${previewRevision ? ", which is the preview" : ""}. ` +
    `Revision ${activeRevision} still takes new matches; "stadion rollout status ${metadata.name}" follows it`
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
