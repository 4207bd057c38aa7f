import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { decode, encode } from "../../protocol/codec.js";
import { admit, SOURCE_BYTES_MAX } from "../../protocol/resources/index.js";
import { fleet, World } from "../support/world.js";

const LARGEST = SOURCE_BYTES_MAX - 200;
const document = (kind: string, data: object) => ({ apiVersion: "v1", kind, metadata: { name: "big" }, data });
const secret = (bytes: number) => document("Secret", { key: randomBytes(bytes).toString("base64") });
const configMap = (letter: string) => document("ConfigMap", { map: `${letter} `.repeat(LARGEST / 2) });

test("the limit counts a value's own bytes, and text that only looks like base64 survives", () => {
  expect([admit(secret(LARGEST)).ok, admit(secret(SOURCE_BYTES_MAX)).ok]).toEqual([true, false]);
  const value = {
    padding: " ".repeat(800_000),
    texts: ["abcdabcdabcd", "abcdabcdabd=", "abcdabcd\nabc", "abcdabcdab=="],
  };
  expect(decode(encode(value))).toEqual(value);
});

test("the largest Secret is kept through compaction in a shard that is never idle, and through a restart", async () => {
  const world = await World.start({ shards: 1 });
  const big = secret(LARGEST);
  const { sequence } = await world.apply(big);
  const oldest = async () =>
    (await world.settle(world.journal.portOf(world.hosts.get("host-0")!.process).last(0)))!.batch.oldest;
  let isBusy = true;
  const write = async (name: string): Promise<void> => {
    for (let round = 0; isBusy; round++)
      await world.sendApply({ ...document("ConfigMap", { text: `${round} `.repeat(10_000) }), metadata: { name } });
  };
  world.network.faults = { drop: 0, repeat: 0, late: 1, lateMs: 60 };
  const writers = Promise.all(["a", "b", "c", "d", "e", "f", "g", "h"].map(write));
  await world.advance(5000);
  expect(await oldest()).toBeGreaterThan(sequence);
  isBusy = false;
  await world.settle(writers);
  await world.restartControlPlane();
  const { record } = await world.ask({ kind: "Secret", namespace: "default", name: "big" }, { type: "record.get" });
  expect(record.data.spec.data.key === (big.data as any).key).toBe(true);
});

test("the largest ConfigMap is released by a Fleet that is large itself", async () => {
  const world = await World.start();
  const env = [{ name: "PADDING", value: "x ".repeat(30_000) }];
  const pod = {
    containers: [{ name: "game", image: "game:1", env }],
    volumes: [{ name: "maps", configMap: { name: "big" } }],
  };
  await world.apply(configMap("a"));
  await world.apply(fleet("arena", 1, { pod, spec: { releaseOnConfigChange: true } }));
  await world.untilCensus({ Ready: 1 });
  await world.apply(configMap("b"));
  await world.until(() => world.get("Fleet", "arena")!.data.status.stableRevision === 2, "the release");
  const starts = world.all("ConfigSnapshot").map(({ data }) => (data.spec as any).data.map[0]);
  expect(starts.sort()).toEqual(["a", "b"]);
});

test("deleting many large records writes few of them again", async () => {
  const world = await World.start({ shards: 1 });
  const names = Array.from({ length: 60 }, (_, at) => `map-${at}`);
  for (const name of names)
    await world.apply({ ...document("ConfigMap", { text: "x ".repeat(45_000) }), metadata: { name } });
  const before = world.journal.bytes;
  for (const name of names.toReversed()) {
    await world.delete("ConfigMap", name);
    await world.advance(50);
  }
  expect(world.journal.bytes - before).toBeLessThan(before / 10);
});
