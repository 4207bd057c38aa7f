import { expect, onTestFinished, test } from "vitest";
import { ensureHistory, KEEP_DAYS } from "../../../../services/lib/history/index.js";
import { startJournalRig, TOKEN } from "../../../support/gateway.js";
import { historyWriter, matchEntry } from "../../../support/history.js";
import { until } from "../../../support/wait.js";

test("the console counts only a fleet's newest matches, and names a history that does not answer", async () => {
  const rig = await startJournalRig();
  onTestFinished(() => rig.stop());
  await ensureHistory(rig.nats, { replicas: 1, keepDays: KEEP_DAYS, bytes: 64 * 2 ** 20 });
  const { ports } = await rig.addGateway();
  const headers = { authorization: `Bearer ${TOKEN}` };
  const read = async (path: string): Promise<any> =>
    (await fetch(`http://127.0.0.1:${ports.http}/console/api${path}`, { headers })).json();

  const lost = matchEntry(6000, { revision: 2, outcome: "HostLost" });
  const corrected = { ...matchEntry(6000, { revision: 2, outcome: "Crashed" }), corrects: true as const };
  const earlier = Array.from({ length: 5100 }, (_none, index) => matchEntry(index));
  await historyWriter(rig.nats)([...earlier, lost, corrected]);
  const counted = await until(async () => {
    const answer = await read("/outcomes?namespace=default&fleet=arena");
    return answer.revisions && answer;
  }, "they are counted");
  expect(counted.revisions).toEqual([
    { revision: 2, outcomes: { Crashed: 1 } },
    { revision: 1, outcomes: { Finished: 4999 } },
  ]);
  expect(counted.cut).toEqual({ matches: 5000, from: earlier[101]!.match.status.startedAt });

  await (await rig.nats.jetstreamManager()).streams.delete("STADION_MATCHES");
  expect(await read("/matches")).toMatchObject({ code: 503, message: "the history gave no answer within 5 s" });
});
