import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isFailure, type Failure } from "../../../../protocol/errors.js";
import type { SourceData, StartInputs } from "../../../../protocol/messages/host-keeper.js";
import type { ServerRef } from "../../../../protocol/messages/host-link.js";
import type { SourceReply, SourceRequest } from "../../../../protocol/messages/host-requests.js";
import type { Placement } from "../../../../protocol/messages/host-runtime.js";
import { everyContainer, sourcesOf, type SourceReference } from "../../../../protocol/resources/pod-sources.js";
import { setOwn } from "../../../../protocol/resources/index.js";
import type { BuildFetcher } from "./build-fetcher.js";
import { rootOfBuild } from "./build-root.js";

const ASK_AGAIN_MS = 1000;
/** A Fleet is often applied a moment before the Secret that it names. */
const MISSING_ASKS_MAX = 15;

/** Fetches what a server needs. What it throws is the reason that the server failed to start. */
export type InputFetcher = (
  placement: Placement,
  progress: (note: string) => void,
  signal: AbortSignal,
) => Promise<StartInputs>;

export interface InputFetcherOptions {
  askForSource(request: SourceRequest): Promise<SourceReply | Failure>;
  commandFor(image: string): string[] | undefined;
  /** Absent under a runtime that uses no artifact. */
  builds?: BuildFetcher;
}

/** The agent's PATH, and the folder of its own Node.js, which the example game needs. */
function gamePath(): string {
  const folders = (process.env.PATH ?? "/usr/local/bin:/usr/bin:/bin").split(path.delimiter);
  return [...new Set([...folders, path.dirname(process.execPath)])].join(path.delimiter);
}

export function createInputFetcher({ askForSource, commandFor, builds }: InputFetcherOptions): InputFetcher {
  async function fetchSource(
    server: ServerRef,
    { kind, name, optional }: SourceReference,
    progress: (note: string) => void,
    signal: AbortSignal,
  ): Promise<SourceData | undefined> {
    // Only an answer counts: while no gateway gives one, the server waits, and does not fail.
    for (let missing = 0; ; await sleep(ASK_AGAIN_MS, undefined, { signal })) {
      const reply = await askForSource({ server, kind, name });
      if (isFailure(reply)) progress(`waiting for the ${kind} "${name}": ${reply.error.message}`);
      else if (reply.data || optional) return reply.data;
      else if (++missing < MISSING_ASKS_MAX) progress(`waiting for the ${kind} "${name}", which does not exist`);
      else
        throw new Error(
          `the ${kind} "${name}" does not exist in the namespace "${server.namespace}": create it, or mark it optional`,
        );
    }
  }

  return async ({ server, spec }, progress, signal) => {
    const pod = spec.template.spec;
    const inputs: StartInputs = { secrets: {}, configMaps: {}, commands: {}, path: gamePath() };
    const build = spec.artifact && (await builds?.fetch(spec.artifact, { server, progress }, signal));
    if (build) inputs.artifactDir = rootOfBuild(build, everyContainer(pod));
    for (const source of sourcesOf(pod)) {
      const data = await fetchSource(server, source, progress, signal);
      if (data) setOwn(source.kind === "Secret" ? inputs.secrets : inputs.configMaps, source.name, data);
    }
    for (const { name, image } of everyContainer(pod)) {
      const command = commandFor(image ?? "");
      if (command) inputs.commands[name] = command;
    }
    return inputs;
  };
}
