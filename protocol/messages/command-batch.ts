/** A parcel on the wire. Neighbouring servers are mostly of one set, so a spec or labels that repeat are left out. */
import { decode, encode } from "../codec.js";
import { MESSAGE_VERSION } from "./envelope.js";
import type { CommandParcel, HostCommand } from "./host-link.js";

export function encodeCommandParcel({ v, shard, session, era, sequence, id, commands }: CommandParcel): Uint8Array {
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
export function decodeCommandParcel(bytes: Uint8Array): CommandParcel {
  const parcel = decode(bytes) as CommandParcel;
  let lastStart: Extract<HostCommand, { type: "start" }> | undefined;
  let lastLabels = {};
  for (const command of parcel.v > MESSAGE_VERSION ? [] : parcel.commands) {
    if ("view" in command) lastLabels = command.view.labels ??= lastLabels;
    if (command.type !== "start") continue;
    if (lastStart) command.spec ??= lastStart.spec;
    lastStart = command;
  }
  return parcel;
}
