import type { Address } from "../../../protocol/addresses.js";
import { matchName } from "../../../protocol/match-names.js";
import type { ApiDelete, Message } from "../../../protocol/messages/index.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { guestsOf } from "../checks/servers.js";
import type { Resource } from "../checks/writes.js";
import { ensure } from "../promises.js";
import type { Stage } from "../stage.js";

/** Outlasts every fault, so that a write's outcome is always known. */
const PATIENCE_MS = 120_000;

type Done = (answer: any) => void;

/** Reads and writes as a gateway sends them, through its actor client. Every answer is checked. */
export class Api {
  private notes = 0;

  constructor(private readonly stage: Stage) {}

  ask({ kind, namespace, name, pool }: Address, message: Message, done: Done): void {
    const { callers, checks } = this.stage;
    const by = "writeId" in message ? (message.by ?? `user-${++this.notes}`) : undefined;
    const signed = by ? { ...message, by } : message;
    callers.track(callers.actors.ask({ kind, namespace, name, pool }, signed, { timeoutMs: PATIENCE_MS }), (answer) => {
      done(answer);
      if (by) checks.audit.onAnswer(by, message.type, answer);
    });
  }

  update(copy: Resource, change: (spec: any) => void = () => {}, done?: Done): void {
    const { world, checks } = this.stage;
    const note = `note-${++this.notes}`;
    const { uid, labels, annotations } = copy.data.meta;
    const spec = structuredClone(copy.data.spec ?? {});
    change(spec);
    const meta = {
      labels: copy.kind === "Host" ? { ...labels, note } : labels,
      annotations: { ...annotations, [note]: "x" },
    };
    const check = checks.writes.expect(copy, { note, isConditional: true });
    this.ask(
      copy,
      { type: "api.update", writeId: world.newUid(), by: note, uid, version: copy.version, meta, spec },
      (answer) => {
        check(answer);
        done?.(answer);
      },
    );
  }

  delete(
    copy: Resource,
    { isConditional = false, matches }: { isConditional?: boolean } & Pick<ApiDelete, "matches">,
  ): void {
    const { world, checks } = this.stage;
    if (copy.kind === "GameServer" && matches !== "refuse")
      checks.servers.allowEnd(copy.name, isConditional ? guestsOf(copy.data).length : Infinity);
    if (matches === "end") checks.servers.allowEndOfFleet(copy.name);
    if (matches === "end" || (copy.kind === "GameServer" && matches !== "refuse"))
      checks.matches.allow(copy.name, "Ended");
    const version = isConditional ? copy.version : undefined;
    const message = {
      type: "api.delete",
      writeId: world.newUid(),
      uid: copy.data.meta.uid,
      version,
      matches,
    } as const;
    this.ask(copy, message, checks.writes.expect(copy, { isConditional }));
  }

  /** Ends the match that the copy shows, which may be over by now. */
  end(copy: RecordOf<"GameServer">): void {
    const { world, checks } = this.stage;
    const matchId = copy.data.match!.id;
    const name = matchName(copy.name, matchId);
    const isRunning = (): boolean => world.get("GameServer", copy.name)?.data.match?.id === matchId;
    if (isRunning()) checks.servers.allowEnd(copy.name);
    checks.matches.allow(name, "Ended");
    this.ask(copy, { type: "match.end", writeId: world.newUid(), matchId }, ({ error }) => {
      const isOver = !error || error.code === "NotApplicable" || error.code === "NotFound";
      ensure(!isOver || !isRunning(), "acked-is-kept", `the end of ${name} was answered, and a read shows it running`);
    });
  }

  /** Asks the supervisors, and not the journal, what they hold of each resource. */
  readBack(resources: Resource[]): void {
    const { checks } = this.stage;
    for (const resource of resources) {
      const check = checks.writes.expectRead(resource);
      this.ask(resource, { type: "record.get" }, check);
    }
  }
}
