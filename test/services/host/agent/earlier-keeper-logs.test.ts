/** A keeper of release 0.1.0 deletes a server's Secrets at its end, and notes nothing of them. */
import { readFileSync } from "node:fs";
import path from "node:path";
import { pino } from "pino";
import { expect, test } from "vitest";
import type { Packed } from "../../../../services/host/agent/files/pack.js";
import { Recorder } from "../../../../services/host/agent/files/recorder.js";
import { Spool } from "../../../../services/host/agent/files/spool.js";
import { GameLogs, GameStore, HostLayout } from "../../../../services/host/keeper/index.js";
import { temporaryFolder } from "../../../support/folder.js";
import { specWith } from "../../../support/lone-host.js";

function playingServer() {
  const layout = new HostLayout(temporaryFolder());
  const server = { namespace: "default", name: "old", uid: "uid" };
  const placement: any = { server, spec: specWith({ envFrom: [{ secretRef: { name: "keys" } }] }) };
  const [logs, store] = [new GameLogs(layout.logsOf(server)), new GameStore(layout.server(server.uid))];
  logs.begin(placement);
  store.write("supplies", { secrets: { keys: { A: btoa("hushValue"), B: btoa("neverShown") } } } as any);
  logs.append(placement.spec.container, Buffer.from("key hushValue\n"));

  /** Each call is another agent. Gives the logs that it would upload. */
  async function agentSees(phase: "running" | "ended"): Promise<string[]> {
    if (phase === "ended") store.remove("supplies");
    const [log, packed] = [pino({ enabled: false }), [] as Packed[]];
    const spool = new Spool(layout.spool, () => new Promise(() => {}), log);
    spool.add = (each) => void packed.push(each);
    const recorder = new Recorder(layout, spool, log);
    recorder.followEarlierKeeper(placement, phase === "ended");
    await recorder.close();
    spool.close();
    return packed.map(({ folder, parcel }) => readFileSync(path.join(folder, parcel.logs[0]!.object), "utf8"));
  }
  return { logs, agentSees };
}

test("its log is stored without its Secrets, and the host keeps none that the log lacks", async () => {
  const { logs, agentSees } = playingServer();
  expect(await agentSees("running")).toEqual([]);
  expect(await agentSees("ended")).toEqual(["key <hidden>\n"]);
  expect(logs.notedSecrets()).toEqual(["hushValue"]);
});

test("a log whose Secrets no agent has seen is not stored", async () => {
  expect(await playingServer().agentSees("ended")).toEqual([]);
});
