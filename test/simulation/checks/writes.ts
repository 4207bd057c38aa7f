/**
 * no-false-conflict and acked-is-kept, judged by what API clients read, wrote and were answered.
 *
 * Every update adds an annotation of its own, called a note here, to those of the copy that it is based on. So a
 * resource must have the notes of all its acknowledged updates.
 */
import { isDeepStrictEqual } from "node:util";
import type { RecordOf } from "../../../protocol/records/index.js";
import type { World } from "../../support/world.js";
import { ensure } from "../promises.js";
import { watch } from "./watch.js";

export type Resource = RecordOf<"Fleet"> | RecordOf<"GameServer"> | RecordOf<"Host">;

/** A drain shows as a label, and its deadline as an annotation. */
const writtenPartOf = ({ kind, data }: Resource) => [
  data.meta,
  data.spec,
  kind === "GameServer" && [!!data.closedByDrain, data.drainDeadline],
];

export class WriteChecks {
  /** By uid: the version at which a watch last showed a change of spec or metadata. */
  private readonly editedAt = new Map<string, number>();
  /** By uid: the version at which a watch last showed a server taken or joined. */
  private readonly takenAt = new Map<string, number>();
  private readonly notes = new Map<string, string[]>();

  constructor(private readonly world: World) {
    for (const kind of ["Fleet", "GameServer", "Host"] as const) {
      watch(world, kind, (is, was) => {
        if (is && !isDeepStrictEqual(writtenPartOf(is), was && writtenPartOf(was)))
          this.editedAt.set(is.data.meta.uid, is.version);
      });
    }
    watch(world, "GameServer", (is, was) => {
      if (!is || !was) return;
      const isReserved = is.state === "Reserved" && was.state !== "Reserved";
      if (
        isReserved ||
        is.data.lastAllocatedAt !== was.data.lastAllocatedAt ||
        is.data.allocations > was.data.allocations
      )
        this.takenAt.set(is.data.meta.uid, is.version);
    });
  }

  /** The resource that this is a copy of, as a read shows it now. */
  private read({ kind, name, data }: Resource): Resource | undefined {
    const found = this.world.get(kind, name) as Resource | undefined;
    return found?.data.meta.uid === data.meta.uid ? found : undefined;
  }

  /** Call it as a write is sent. It returns the check of that write's answer. Without a note, the write is a delete. */
  expect(copy: Resource, { note, isConditional }: { note?: string; isConditional: boolean }): (answer: any) => void {
    const { uid } = copy.data.meta;
    const what = `${note ? "an update" : "a delete"} of ${copy.kind} ${copy.name} at version ${copy.version}`;
    const changedAt = (): number => Math.max(this.editedAt.get(uid)!, (!note && this.takenAt.get(uid)) || 0);
    const isStale = (): boolean => isConditional && changedAt() > copy.version;
    const wasStale = isStale();
    return ({ error }) => {
      const now = this.read(copy);
      if (error?.code === "Internal") throw new Error(`${what} failed: ${error.message}`);
      if (error?.code === "Conflict")
        ensure(!now || isStale(), "no-false-conflict", `${what} conflicted, though only its status had changed`);
      if (error) return ensure(error.message, "says-why", `${what} was refused with no message`);
      ensure(!wasStale, "no-false-conflict", `${what} succeeded, though it had been edited or allocated since`);
      if (note) this.notes.set(uid, [...(this.notes.get(uid) ?? []), note]);
      else ensure(!now || now.data.meta.deletedAt, "acked-is-kept", `${what} succeeded, and a read does not show it`);
      if (now) this.checkKept(now);
    };
  }

  /** As `expect`, for a read of a resource that a watch has shown. */
  expectRead(copy: Resource): (answer: any) => void {
    const { kind, name, data } = copy;
    return ({ record, error }) => {
      if (record?.data.meta.uid === data.meta.uid) return this.checkKept(record);
      const isListed = this.read(copy) !== undefined;
      ensure(!(isListed && error?.code === "NotFound"), "acked-is-kept", `${kind} ${name} is listed, and not found`);
    };
  }

  private checkKept({ kind, name, data: { meta } }: Resource): void {
    const lost = this.notes.get(meta.uid)?.find((note) => !meta.annotations?.[note]);
    ensure(!lost, "acked-is-kept", `${kind} ${name} has lost the update ${lost}`);
  }
}
