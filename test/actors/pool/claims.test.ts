import { expect, test } from "vitest";
import type { HostOffer } from "../../../actors/env.js";
import { planPlacement } from "../../../actors/pool/placement.js";
import { defaultGameServerSpec } from "../../../protocol/resources/index.js";
import { specWith } from "../../support/lone-host.js";

const volumes = [{ name: "world", persistentVolumeClaim: { claimName: "world" } }];
const spec = defaultGameServerSpec(specWith({}, { volumes }));
const offering = (...claims: string[]): Partial<HostOffer> => ({ abilities: { runtime: "process", claims } });

test.each([
  [offering("world"), undefined],
  [offering("eu/world"), undefined],
  [offering("*"), undefined],
  [{}, undefined],
  [offering("us/world", "eu/other"), "--claim world=PATH"],
  [{ isOfEarlierRelease: true }, "of an earlier release"],
])("a server of eu that names a claim, and the host %j", (host, obstacle) => {
  const offers = [{ name: "a", labels: {}, free: { ports: { default: 1 } }, servers: 0, ...host }];
  const { hosts, waiting } = planPlacement({ spec, namespace: "eu", count: 1, offers, siblingsOn: () => 0 });
  expect([hosts, waiting?.message]).toEqual(obstacle ? [[], expect.stringContaining(obstacle)] : [["a"], undefined]);
});

test("an agent of an earlier release, which would ignore spec.collect, gets no such server", () => {
  const spec = defaultGameServerSpec(specWith({}, {}, { collect: { paths: ["*.dmp"] } }));
  const offers = [{ name: "a", labels: {}, free: { ports: { default: 1 } }, servers: 0, isOfEarlierRelease: true }];
  expect(planPlacement({ spec, count: 1, offers, siblingsOn: () => 0 }).waiting?.message).toContain(
    "collects no files",
  );
});

test.each([
  [{ url: "https://builds.example/a" }, ["a"]],
  [{ url: "https://builds.example/a", secretRef: { name: "cdn" } }, []],
  [{}, []],
])("an agent of an earlier release, and the artifact %j", (artifact, hosts) => {
  const spec = defaultGameServerSpec(specWith({}, {}, { artifact: { ...artifact, sha256: "a".repeat(64) } }));
  const offers = [{ name: "a", labels: {}, free: { ports: { default: 1 } }, servers: 0, isOfEarlierRelease: true }];
  expect(planPlacement({ spec, count: 1, offers, siblingsOn: () => 0 }).hosts).toEqual(hosts);
});

test.each([{ probe: { tcp: {} } }, { onAllocate: { command: ["true"] } }])(
  "an agent of an earlier release gets no server with %j",
  (field) => {
    const spec = defaultGameServerSpec(specWith({}, {}, field));
    const offers = [{ name: "a", labels: {}, free: { ports: { default: 1 } }, servers: 0, isOfEarlierRelease: true }];
    expect(planPlacement({ spec, count: 1, offers, siblingsOn: () => 0 }).waiting?.message).toContain(
      "runs no spec.probe",
    );
  },
);
