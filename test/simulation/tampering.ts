/** Ways to put a bug into supervisors at their ports. */
import { keyOf } from "../../protocol/addresses.js";
import { decode, encode } from "../../protocol/codec.js";
import {
  changesOf,
  decodeBatch,
  encodeBatch,
  encodeChange,
  type Change,
  type StoredRecord,
} from "../../protocol/records/index.js";
import type { World } from "../support/world.js";
import type { Rule } from "./promises.js";
import type { Tampering } from "./run.js";

export interface DeliberateFault {
  breaks: Rule;
  /** A part of the failure, where several checks guard that rule and this fault is meant for one of them. */
  says?: string;
  /** A seed that has found it, where the test begins its search. */
  firstSeed?: number;
  /** Called for each run, so that it may keep state. */
  make(): Tampering;
}

/** Changes a message's body in place. It returns "drop" to lose the message. */
type Rewrite = (body: any, world: World) => "drop" | void;

function rewritten(data: Uint8Array, rewrite: Rewrite, world: World): Uint8Array | undefined {
  const body = decode(data);
  return rewrite(body, world) === "drop" ? undefined : Buffer.from(encode(body));
}

/** Supervisors misread what they hear. */
export function hearing(rewrite: Rewrite): Tampering {
  return {
    wrapPorts: (ports, world) => ({
      ...ports,
      bus: {
        ...ports.bus,
        subscribe: (subject, handle) =>
          ports.bus.subscribe(subject, (message) => {
            const data = rewritten(message.data, rewrite, world);
            if (data) handle({ ...message, data });
          }),
      },
    }),
  };
}

/** Supervisors read some of what they hear in one line, a message each millisecond. */
export function readingSlowly(isInLine: (subject: string) => boolean): Tampering {
  return {
    wrapPorts({ bus, clock, ...ports }) {
      let freeAt = 0;
      const subscribe: typeof bus.subscribe = (subject, handle) =>
        bus.subscribe(subject, (message) => {
          if (!isInLine(subject)) return handle(message);
          freeAt = Math.max(freeAt, clock.now()) + 1;
          clock.after(freeAt - clock.now(), () => handle(message));
        });
      return { ...ports, clock, bus: { ...bus, subscribe } };
    },
  };
}

/** Supervisors say something other than what they decided. */
export function saying(rewrite: Rewrite): Tampering {
  return {
    wrapPorts: (ports, world) => ({
      ...ports,
      bus: {
        ...ports.bus,
        publish(subject, sent) {
          const data = rewritten(sent, rewrite, world);
          if (data) ports.bus.publish(subject, data);
        },
      },
    }),
  };
}

/** Supervisors store something other than what they decided. */
export function storing(rewrite: (changes: Change[]) => Change[]): Tampering {
  const decided = new Map<string, StoredRecord>();
  return {
    wrapPorts: (ports) => ({
      ...ports,
      journal: {
        ...ports.journal,
        append(shard, bytes, options) {
          // At sequence 0, a version below any real one stands for the change's own place.
          const batch = decodeBatch(bytes, 0);
          const { rows, sequence, sizes, ...header } = batch;
          const changes = changesOf(batch, (patch) => decided.get(keyOf(patch)));
          for (const change of changes) if (change.data) decided.set(keyOf(change), change);
          const own = (version: number): number => (version < rows.length ? 0 : version);
          const stored = rewrite(changes).map((change) =>
            change.data
              ? encodeChange(change, {
                  version: own(change.version),
                  edited: own(change.edited),
                  allocated: change.allocated && own(change.allocated),
                })
              : encodeChange(change),
          );
          return ports.journal.append(shard, encodeBatch(header, stored), options);
        },
      },
    }),
  };
}
