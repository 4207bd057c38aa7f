/** changes-are-audited. Each write is sent under a credential's name of its own, by which its entry is known. */
import type { World } from "../../support/world.js";
import { auditIn } from "../../support/world/audit.js";
import { ensure } from "../promises.js";

export class AuditChecks {
  private readonly audited = new Set<string>();

  constructor(world: World) {
    const stored = new Set<string>();
    world.journal.listeners.push((batch) => {
      for (const { by, verb, name } of auditIn(batch)) {
        // A pool writes many credentials under one name.
        const isRepeat = this.audited.has(by) && !by.startsWith("hostpool:");
        ensure(!isRepeat, "changes-are-audited", `the ${verb} of ${name} by ${by} has two entries`);
        this.audited.add(by);
      }
      // An update leaves its author's name as an annotation.
      for (const { kind, name, data } of batch.changes) {
        for (const note of Object.keys((data as any)?.meta?.annotations ?? {})) {
          if (!note.startsWith("note-") || stored.has(note)) continue;
          stored.add(note);
          ensure(
            this.audited.has(note),
            "changes-are-audited",
            `${note} changed ${kind} ${name}, and has no entry yet`,
          );
        }
      }
    });
  }

  onAnswer(by: string, type: string, { error, removed }: any): void {
    // A delete of what is going already changes nothing.
    const hasChanged = !error && (type !== "api.delete" || removed);
    if (hasChanged) ensure(this.audited.has(by), "changes-are-audited", `the ${type} by ${by} has no entry`);
    if (error?.code === "NotApplicable")
      ensure(!this.audited.has(by), "changes-are-audited", `the ${type} by ${by} was refused, and has an entry`);
  }
}
