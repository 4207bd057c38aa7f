import { keyOf, type Address } from "../../../protocol/addresses.js";
import type { AnswerData, Change, RecordOf, RememberedAnswer } from "../../../protocol/records/index.js";
import { AnswerQuotas } from "./quotas.js";
import { answersIn, bytesOfAnswer, digestOf, digestsOf, seal, usesOf, usesOfAnswers, type Fresh } from "./segments.js";

type Segment = RecordOf<"Answer">;

/** What a turn asks its shard to remember. */
export interface NewAnswer {
  answer: RememberedAnswer;
  forMs: number;
  at: number;
  /** Places its segment in this shard, also in a restore. */
  place: Pick<Address, "namespace" | "pool">;
}

/** Answers with one lifetime, which will be sealed as one segment. Until then each batch stores its own, loose. */
interface Run {
  place: NewAnswer["place"];
  beganAt: number;
  expiresAt: number;
  fresh: Fresh[];
  bytes: number;
  /** The loose segments, and how many of `fresh` they hold. */
  loose: Segment[];
  stored: number;
}

/** A repeated request inflates its whole segment, and an answer outlasts its time by the length of its run. */
const RUN_MAX = { bytes: 48 * 1024, ms: 1000, loose: 64 };
/** So much is worth sealing at once. */
const SEAL_AT_BYTES = 16 * 1024;
const SECOND_MS = 1000;

/**
 * A shard's remembered answers. A million of them are some ten thousand records, so they cost the collector, the
 * ledger and a load little. Only a number stays in memory for each, beside its share of the compressed bytes.
 */
export class Answers {
  readonly quotas = new AnswerQuotas();
  /** By the digests of their keys. A run stands for its answers until they are sealed. */
  private readonly index = new Map<number, Segment | Run | (Segment | Run)[]>();
  private readonly open = new Map<number, Run>();
  private readonly full: Run[] = [];
  /** By the second in which they expire. */
  private readonly expiries = new Map<number, Segment[]>();

  recall(key: string): RememberedAnswer[1][] {
    const found = this.index.get(digestOf(key));
    if (!found) return [];
    return [...new Set([found].flat())]
      .flatMap((holder) => ("fresh" in holder ? holder.fresh.map(({ answer }) => answer) : answersIn(holder.data)))
      .filter(([known]) => known === key)
      .map(([, value]) => value);
  }

  add({ answer, forMs, at, place }: NewAnswer): void {
    let run = this.open.get(forMs);
    if (!run || run.bytes >= RUN_MAX.bytes || at - run.beganAt >= RUN_MAX.ms) {
      if (run) this.full.push(run);
      this.open.set(forMs, (run = { place, beganAt: at, expiresAt: 0, fresh: [], bytes: 0, loose: [], stored: 0 }));
    }
    const digest = digestOf(answer[0]);
    run.fresh.push({ answer, digest });
    run.bytes += bytesOfAnswer(answer);
    run.expiresAt = at + forMs;
    this.link(digest, run);
    this.quotas.count(usesOfAnswers([answer]), 1);
  }

  /** What the batch that now closes must write, so that it holds every answer given so far. */
  takeChanges(now: number, newName: () => string): Change[] {
    const changes: Change[] = [];
    const write = ({ place: { namespace, pool } }: Run, data: AnswerData): Segment => {
      const segment: Segment = {
        kind: "Answer",
        namespace,
        name: newName(),
        pool,
        state: "",
        data,
        version: 0,
        edited: 0,
      };
      changes.push(segment);
      return segment;
    };
    for (const [forMs, run] of this.open) {
      const { bytes, loose, beganAt, fresh, stored, expiresAt } = run;
      if (bytes >= SEAL_AT_BYTES || loose.length >= RUN_MAX.loose || now - beganAt >= RUN_MAX.ms) {
        this.open.delete(forMs);
        this.full.push(run);
      } else if (fresh.length > stored) {
        loose.push(write(run, { expiresAt, answers: fresh.slice(stored).map(({ answer }) => answer) }));
        run.stored = fresh.length;
      }
    }
    for (const run of this.full.splice(0)) {
      const kept = run.stored === run.fresh.length && run.loose.length === 1 ? run.loose.pop() : undefined;
      const segment = kept ?? write(run, seal(run.fresh, run.expiresAt));
      for (const replaced of run.loose) changes.push({ ...replaced, data: null });
      this.settle(run, segment);
    }
    return changes;
  }

  load(segment: Segment): void {
    for (const digest of digestsOf(segment.data)) this.link(digest, segment);
    this.quotas.count(usesOf(segment.data), 1);
    this.noteExpiry(segment);
  }

  /** A segment needs no removal in the journal: a load drops it just as this does. */
  expire(now: number, forget: (key: string) => void): void {
    // In a shard that has closed no batch since. Its loose segments then stay as they are.
    for (const [forMs, run] of this.open) {
      if (run.stored < run.fresh.length || now - run.beganAt < RUN_MAX.ms) continue;
      this.open.delete(forMs);
      for (const { digest } of run.fresh) this.unlink(digest, run);
      this.quotas.count(usesOfAnswers(run.fresh.map(({ answer }) => answer)), -1);
      for (const segment of run.loose) this.load(segment);
    }
    for (const [second, segments] of this.expiries) {
      if (second * SECOND_MS > now) continue;
      this.expiries.delete(second);
      for (const segment of segments) {
        for (const digest of digestsOf(segment.data)) this.unlink(digest, segment);
        this.quotas.count(usesOf(segment.data), -1);
        forget(keyOf(segment));
      }
    }
  }

  private settle(run: Run, segment: Segment): void {
    for (const { digest } of run.fresh) {
      const found = this.index.get(digest);
      if (Array.isArray(found)) found[found.indexOf(run)] = segment;
      else this.index.set(digest, segment);
    }
    this.noteExpiry(segment);
  }

  private link(digest: number, holder: Segment | Run): void {
    const found = this.index.get(digest);
    if (Array.isArray(found)) found.push(holder);
    else this.index.set(digest, found ? [found, holder] : holder);
  }

  private unlink(digest: number, holder: Segment | Run): void {
    const found = this.index.get(digest);
    if (Array.isArray(found) && found.length > 1) found.splice(found.indexOf(holder), 1);
    else this.index.delete(digest);
  }

  private noteExpiry(segment: Segment): void {
    const second = Math.ceil(segment.data.expiresAt / SECOND_MS);
    const segments = this.expiries.get(second);
    if (segments) segments.push(segment);
    else this.expiries.set(second, [segment]);
  }
}
