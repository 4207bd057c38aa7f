/** Offers load from a process of its own, with every request encoded beforehand: it shares the cores that it loads. */
import { setTimeout as sleep } from "node:timers/promises";
import { createInbox, nuid } from "nats";
import { encode } from "../../protocol/codec.js";
import { connectNats } from "../../services/lib/bus/index.js";

/** An open loop sends `perSecond` whatever comes back. A closed loop keeps `callers` requests in flight. */
export type Flood = { subject: string; body: object; seconds: number } & ({ perSecond: number } | { callers: number });

/** Each is a rate a second, from the end of the lead-in. */
export interface FloodResult {
  offered: number;
  /** Grants. In an open loop, only those that came before a caller would have sent again. */
  goodput: number;
  answered: number;
}

const LEAD_IN_MS = 1000;
const IN_TIME_MS = 1000;
const CLOSED_LOOP_PER_SECOND_MAX = 100_000;
/** Between two reads of the answers. */
const SENT_AT_ONCE_MAX = 2000;
const SILENCE_MS = 1000;
const ID_DIGITS = 9;
const GRANT = Buffer.from("gameServerName");

const nats = await connectNats(JSON.parse(process.argv[2]!));

function encodeAll(body: object, count: number): (index: number) => Uint8Array {
  const requestId = nuid.next() + "0".repeat(ID_DIGITS);
  const one = Buffer.from(encode({ ...body, requestId }));
  const digitsAt = one.indexOf(requestId) + requestId.length - ID_DIGITS;
  const all = Buffer.alloc(count * one.length, one);
  for (let index = 0; index < count; index++)
    all.write(String(index).padStart(ID_DIGITS, "0"), index * one.length + digitsAt, "latin1");
  return (index) => all.subarray(index * one.length, (index + 1) * one.length);
}

async function run(flood: Flood): Promise<FloodResult> {
  const count = Math.ceil(flood.seconds * ("perSecond" in flood ? flood.perSecond : CLOSED_LOOP_PER_SECOND_MAX));
  const bodyOf = encodeAll(flood.body, count);
  const sentAt = new Float32Array(count);
  const inbox = `${createInbox()}.`;
  const [startedAt, endsAfter] = [performance.now(), flood.seconds * 1000];
  const elapsed = (): number => performance.now() - startedAt;
  const totals = { offered: 0, goodput: 0, answered: 0 };
  let [sent, heardAt] = [0, 0];

  function send(now: number): void {
    sentAt[sent] = now;
    if (now >= LEAD_IN_MS) totals.offered++;
    nats.publish(flood.subject, bodyOf(sent), { reply: inbox + sent++ });
  }

  const answers = nats.subscribe(`${inbox}*`, {
    callback(_error, message) {
      const now = (heardAt = elapsed());
      if (now >= endsAfter) return;
      if ("callers" in flood && sent < count) send(now);
      if (now < LEAD_IN_MS) return;
      totals.answered++;
      const { buffer, byteOffset, length } = message.data;
      const isGrant = Buffer.from(buffer, byteOffset, length).includes(GRANT);
      const waitedMs = now - sentAt[Number(message.subject.slice(inbox.length))]!;
      if (isGrant && ("callers" in flood || waitedMs <= IN_TIME_MS)) totals.goodput++;
    },
  });
  process.send!("begun");
  for (let now = elapsed(); now < endsAfter; await sleep(1), now = elapsed()) {
    const due = "callers" in flood ? flood.callers : (now * flood.perSecond) / 1000;
    for (const last = Math.min(due, sent + SENT_AT_ONCE_MAX, count); sent < last;) send(now);
  }
  // The next measurement must not meet the rest of this one.
  while (elapsed() - heardAt < SILENCE_MS) await sleep(50);
  answers.unsubscribe();
  const seconds = (endsAfter - LEAD_IN_MS) / 1000;
  return { offered: totals.offered / seconds, goodput: totals.goodput / seconds, answered: totals.answered / seconds };
}

process.on("message", (flood: Flood) => void run(flood).then((result) => process.send!(result)));
process.on("disconnect", () => process.exit());
process.send!("ready");
