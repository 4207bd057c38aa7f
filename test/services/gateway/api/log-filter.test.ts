import fc from "fast-check";
import { expect, test } from "vitest";
import { LINE_BYTES_MAX, LogFilter } from "../../../../services/gateway/api/log-filter.js";

const SECRET = "QWERTYUIOP";
const SEEDED = { seed: 13, numRuns: 300 };

function filtered(log: Buffer, pieceBytes: number, unwanted: number): Buffer {
  const filter = new LogFilter([SECRET], unwanted);
  const sent: Buffer[] = [];
  for (let at = 0; at < log.length; at += pieceBytes) sent.push(filter.push(log.subarray(at, at + pieceBytes)));
  return Buffer.concat([...sent, filter.flush()]);
}

test("no part of a secret shows, wherever the pieces end and the reader begins", () => {
  const logs = fc.array(fc.constantFrom(SECRET, "\n", "text ", "é")).map((parts) => parts.join(""));
  fc.assert(
    fc.property(logs, fc.integer({ min: 1, max: 30 }), fc.nat(40), (log, pieceBytes, unwanted) => {
      const whole = log.replaceAll(SECRET, "<hidden>");
      expect(filtered(Buffer.from(log), pieceBytes, 0).toString()).toBe(whole);
      expect(filtered(Buffer.from(log), pieceBytes, unwanted).toString()).not.toMatch(/[A-Z]/);
    }),
    SEEDED,
  );
});

test("a log without secrets keeps its bytes", () => {
  fc.assert(
    fc.property(
      fc.uint8Array({ max: 20 }),
      fc.integer({ min: 1, max: 9 }),
      fc.nat(9),
      (bytes, pieceBytes, unwanted) => {
        const log = Buffer.from([...bytes, 0xff]);
        expect(filtered(log, pieceBytes, unwanted)).toEqual(log.subarray(unwanted));
      },
    ),
    SEEDED,
  );
});

test("a line that never ends is sent in parts, none of which divides a secret", () => {
  const log = `${SECRET}...`.repeat(LINE_BYTES_MAX / 2);
  expect(filtered(Buffer.from(log), 10_007, 0).toString() === log.replaceAll(SECRET, "<hidden>")).toBe(true);
});
