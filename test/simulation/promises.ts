/** Checks the promises against each batch as it is committed, each process as it starts, and each answer. */
import assert from "node:assert/strict";
import { isHeld, isOver } from "../../actors/game-server/states.js";
import { keyOf } from "../../protocol/addresses.js";
import { decode } from "../../protocol/codec.js";
import { isRewrite, type Batch, type RecordOf } from "../../protocol/records/index.js";
import type { World } from "../support/world.js";

type Server = RecordOf<"GameServer">;

export const grantIn = (answer: RecordOf<"Answer"> | undefined): any =>
  answer?.data.granted && decode(answer.data.granted);

export class PromiseChecks {
  /** Servers whose game has itself ended, or failed. */
  readonly endedByGame = new Set<string>();
  /** The allocations that each game knew of when it last called Ready() or Reserve(). */
  readonly freedAt = new Map<string, number>();
  private readonly everStarted = new Set<string>();
  /** The answer that each request id got, and the servers that were given while Ready, by allocation. */
  private readonly answers = new Map<string, string>();
  private readonly owners = new Map<string, string>();

  constructor(private readonly world: World) {
    world.journal.listeners.push((batch) => this.onBatch(batch));
  }

  onProcessStarted(uid: string): void {
    assert(!this.everStarted.has(uid), `no-leak: server ${uid} got a second process`);
    this.everStarted.add(uid);
  }

  /** A start that the host never got to report is sent again, and its first process is gone. */
  onReboot(uid: string): void {
    this.endedByGame.add(uid);
    this.everStarted.delete(uid);
  }

  onAnswer(requestId: string, scope: string, answer: any): void {
    if (answer.error) return assert(answer.error.code !== "Internal", answer.error.message);
    if (answer.state !== "Allocated") return assert(answer.reason, "says-why: a refusal without a reason");
    const kept = grantIn(this.world.get("Answer", `${scope}/${requestId}`));
    assert.equal(kept?.gameServerName, answer.gameServerName, `acked-is-kept: ${requestId} is not in the journal`);
    const text = JSON.stringify(answer);
    assert.equal(this.answers.get(requestId) ?? text, text, `retry-is-safe: ${requestId} got two answers`);
    this.answers.set(requestId, text);
    const allocation = `${answer.gameServerName} ${answer.metadata.annotations["agones.dev/last-allocated"].slice(-7)}`;
    assert.equal(this.owners.get(allocation) ?? requestId, requestId, `one-owner: ${allocation} was given twice`);
    this.owners.set(allocation, requestId);
  }

  private onBatch(batch: Batch): void {
    let [grants, allocations] = [0, 0];
    for (const change of batch.changes) {
      if (isRewrite(change, batch)) continue;
      const before = this.world.journal.records.get(keyOf(change));
      if (change.kind === "Answer" && change.data?.granted) {
        assert(
          !(before?.kind === "Answer" && before.data.granted),
          `retry-is-safe: ${change.name} took a second server`,
        );
        if (!change.name.startsWith("*/")) grants++;
        this.noteTicketGrant(change.name, grantIn(change));
      }
      if (change.kind !== "GameServer") continue;
      const [was, is] = [before as Server | undefined, change.data === null ? undefined : change];
      if (was) this.checkMatchIsSafe(was, is);
      if (!is) continue;
      allocations += is.data.allocations - (was?.data.allocations ?? 0);
      for (const { count, capacity } of Object.values(is.data.counters ?? {}))
        assert(count <= capacity, "one-owner: a counter passed its capacity");
      assert(!isOver(is.state) || is.data.reason, `says-why: ${is.name} is ${is.state} for no reason`);
    }
    assert(allocations <= grants, "retry-is-safe: a server was allocated, and its answer not remembered");
  }

  /** A pool remembers a ticket's grant under the ticket's uid, so one request id shows in the server's labels. */
  private noteTicketGrant(name: string, status: any): void {
    const request = status.metadata.labels.request;
    if (!name.includes(":") || !request) return;
    assert(!this.answers.has(`granted ${request}`), `retry-is-safe: search ${request} took a second server`);
    this.answers.set(`granted ${request}`, name);
  }

  private checkMatchIsSafe(was: Server, is: Server | undefined): void {
    const { uid } = was.data.meta;
    const allocations = is?.data.allocations ?? was.data.allocations;
    const wasHeld = isHeld(was.state) || allocations > was.data.allocations;
    if (!wasHeld || (is && isHeld(is.state))) return;
    const isExcused = this.endedByGame.has(uid) || (this.freedAt.get(uid) ?? -1) >= allocations;
    assert(
      isExcused,
      `match-is-safe: ${was.name} went from ${was.state} to ${is?.state ?? "nothing"} (${is?.data.reason?.message})`,
    );
  }

  /** Once all is quiet, records and processes agree. */
  checkNoLeak(): void {
    for (const { name, runtime } of this.world.hosts.values()) {
      const recorded = this.world.servers({ host: name }).map(({ data }) => data.meta.uid);
      const running = runtime.running().map(({ placement }) => placement.server.uid);
      assert.deepEqual(running.sort(), recorded.sort(), `no-leak: the processes of ${name} are not its records`);
    }
  }

  /** A Host's record follows its heartbeats, so it may be a few seconds behind after a failover. */
  showsOnlyPortsInUse(): boolean {
    return [...this.world.hosts.values()].every(({ name, runtime }) => {
      const { capacity, free } = this.world.get("Host", name)!.data.status;
      return capacity.ports - free.ports === runtime.running().length;
    });
  }
}
