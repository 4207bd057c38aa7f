/** The two forms of a segment of remembered answers. Answers of one fleet differ little, so a sealed one is a tenth the size. */
import { hash } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { decode, encode } from "../../../protocol/codec.js";
import type { AnswerData, QuotaUse, RememberedAnswer, SealedAnswers } from "../../../protocol/records/index.js";

const DIGEST_BYTES = 4;
const ROW_OVERHEAD_BYTES = 16;
/** The namespace and the pool, or `*` for a search. See `answerNames`. */
const SCOPE = /^[^/]*\/[^/:]*/;

/** An answer on its way into a segment. */
export interface Fresh {
  answer: RememberedAnswer;
  digest: number;
}

let last = { key: "", digest: 0 };

/**
 * 28 bits, which V8 keeps in a Map without an object. Callers choose the keys, so the hash is one whose collisions they
 * cannot choose. A grant is looked for just before it is remembered, hence `last`. Part of the stored format.
 */
export function digestOf(key: string): number {
  if (key !== last.key) last = { key, digest: parseInt(hash("sha1", key).slice(0, 7), 16) };
  return last.digest;
}

export function bytesOfAnswer([key, value]: RememberedAnswer): number {
  return ROW_OVERHEAD_BYTES + 3 * key.length + (typeof value === "number" ? 0 : value.length);
}

/** Refusals do not count: a search of every fleet would otherwise use up the quotas of those that gave it nothing. */
export function usesOfAnswers(answers: RememberedAnswer[]): QuotaUse[] {
  const uses = new Map<string, QuotaUse>();
  for (const [key, value] of answers) {
    if (typeof value === "number") continue;
    const scope = SCOPE.exec(key)?.[0] ?? "";
    let use = uses.get(scope);
    if (!use) uses.set(scope, (use = [scope, 0, 0]));
    use[1]++;
    use[2] += value.length;
  }
  return [...uses.values()];
}

export function seal(fresh: Fresh[], expiresAt: number): SealedAnswers {
  const answers = fresh.map(({ answer }) => answer);
  const digests = Buffer.alloc(DIGEST_BYTES * fresh.length);
  fresh.forEach(({ digest }, index) => digests.writeUInt32BE(digest, DIGEST_BYTES * index));
  // A copy, because zlib's bytes are part of a much larger buffer.
  const deflated = new Uint8Array(deflateRawSync(encode(answers), { level: 1 }));
  return { expiresAt, digests, uses: usesOfAnswers(answers), deflated };
}

export function answersIn(segment: AnswerData): RememberedAnswer[] {
  return "answers" in segment ? segment.answers : (decode(inflateRawSync(segment.deflated)) as RememberedAnswer[]);
}

export function usesOf(segment: AnswerData): QuotaUse[] {
  return "answers" in segment ? usesOfAnswers(segment.answers) : segment.uses;
}

export function digestsOf(segment: AnswerData): number[] {
  if ("answers" in segment) return segment.answers.map(([key]) => digestOf(key));
  const { buffer, byteOffset, length } = segment.digests;
  const bytes = new DataView(buffer, byteOffset, length);
  const digests: number[] = [];
  for (let at = 0; at < length; at += DIGEST_BYTES) digests.push(bytes.getUint32(at));
  return digests;
}
