/** A batch on the wire. Neighbouring servers are mostly of one set, so a spec or labels that repeat are left out. */
import { decode, encode } from "../codec.js";
import { MESSAGE_VERSION } from "./envelope.js";
import type { CommandBatch, HostCommand } from "./host-link.js";

export function encodeCommandBatch({ v, shard, session, era, sequence, id, commands }: CommandBatch): Uint8Array {
  let lastSpec: unknown;
  let lastLabels: unknown;
  const shorten = (command: HostCommand): object => {
    if (!("view" in command)) return command;
    const { labels } = command.view;
    const view = labels === lastLabels ? { ...command.view, labels: undefined } : command.view;
    lastLabels = labels;
    if (command.type !== "start") return { ...command, view };
    const spec = command.spec === lastSpec ? undefined : command.spec;
    lastSpec = command.spec;
    return { ...command, spec, view };
  };
  return encode({ v, shard, session, era, sequence, id, commands: commands.map(shorten) });
}

/** What was left out is shared with the command before. */
export function decodeCommandBatch(bytes: Uint8Array): CommandBatch {
  const batch = decode(bytes) as CommandBatch;
  let lastStart: Extract<HostCommand, { type: "start" }> | undefined;
  let lastLabels = {};
  for (const command of batch.v > MESSAGE_VERSION ? [] : batch.commands) {
    if ("view" in command) lastLabels = command.view.labels ??= lastLabels;
    if (command.type !== "start") continue;
    if (lastStart) command.spec ??= lastStart.spec;
    lastStart = command;
  }
  return batch;
}
