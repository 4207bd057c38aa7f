import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import {
  findKind,
  openApiSchemaOf,
  podSpecSchema,
  RESOURCE_KINDS,
  toOpenApi,
} from "../../../protocol/resources/index.js";
import { admitted, fleet, gameServer } from "./samples.js";

test("a kind answers to every name that kubectl takes", () => {
  const names = [
    "GameServerSet",
    "gameserverset",
    "gameserversets",
    "gss",
    "gameserversets.agones.dev",
    "gss.v1.agones.dev",
  ];
  expect(new Set(names.map((name) => findKind(name)?.kind))).toEqual(new Set(["GameServerSet"]));
  expect(["pods", "constructor", "fleets.example.com"].map(findKind)).toEqual([undefined, undefined, undefined]);
  expect(findKind("ns")).toMatchObject({ group: "", version: "v1", namespaced: false });
  for (const kind of RESOURCE_KINDS) for (const name of kind.shortNames) expect(findKind(name)).toBe(kind);
});

test("a wide table of servers shows the players of those that count them", () => {
  const { cell } = findKind("GameServer")!.columns.find(({ name }) => name === "Players")!;
  const counts = [
    { count: 0, capacity: 8 },
    { count: 3, capacity: 0 },
    { count: 0, capacity: 0 },
  ];
  expect(counts.map((players) => cell({ status: { players } }))).toEqual(["0/8", "3", null]);
});

test("tables have Agones' columns", () => {
  const row = (object: any) =>
    Object.fromEntries(
      findKind(object.kind)!
        .columns.filter(({ priority }) => priority === 0)
        .map(({ name, cell }) => [name, cell(object)]),
    );
  const status = { state: "Ready", address: "192.0.2.1", ports: [{ name: "a", port: 7001 }], nodeName: "one" };
  expect(row({ ...admitted(gameServer()), status })).toEqual({
    Name: "arena",
    State: "Ready",
    Address: "192.0.2.1",
    Port: "7001",
    Node: "one",
    Age: null,
  });
  expect(Object.keys(row(admitted(fleet())))).toEqual([
    "Name",
    "Scheduling",
    "Desired",
    "Current",
    "Allocated",
    "Ready",
    "Age",
  ]);
});

test("OpenAPI describes every kind, without references", () => {
  for (const kind of RESOURCE_KINDS) {
    const schema = openApiSchemaOf(kind);
    expect(schema).toMatchObject({
      type: "object",
      description: expect.any(String),
      "x-kubernetes-group-version-kind": [{ kind: kind.kind }],
    });
    expect(JSON.stringify(schema)).not.toContain("$ref");
  }
  const { replicas, strategy } = (openApiSchemaOf("Fleet") as any).properties.spec.properties;
  expect(replicas).toMatchObject({
    type: "integer",
    minimum: 0,
    description: expect.stringContaining("How many servers"),
  });
  expect(strategy.properties.rollingUpdate.properties.maxSurge["x-kubernetes-int-or-string"]).toBe(true);
});

test("the Pod schema has every field of Kubernetes' own client, with its type", () => {
  const models = join(dirname(createRequire(import.meta.url).resolve("@kubernetes/client-node")), "gen/models");
  const differences: string[] = [];
  let compared = 0;
  const compare = (ours: any, theirs: string, path: string): void => {
    compared++;
    const [, item] = /^Array<(.*)>$/.exec(theirs) ?? [];
    if (!ours) return void differences.push(`${path} is missing`);
    if (ours["x-kubernetes-preserve-unknown-fields"] || theirs === "V1ObjectMeta") return;
    const wanted = item ? "array" : /^(Core)?V1|^\{/.test(theirs) ? "object" : theirs === "number" ? "integer" : theirs;
    const isEither = ours["x-kubernetes-int-or-string"] && /^(string|IntOrString)$/.test(theirs);
    if (ours.type !== wanted && !isEither) return void differences.push(`${path} is not ${theirs}`);
    if (item) return compare(ours.items, item, path);
    if (!/^(Core)?V1/.test(theirs)) return;
    const fields = readFileSync(join(models, `${theirs}.js`), "utf8").matchAll(
      /"baseName": "(\w+)",\s+"type": "([^"]+)"/g,
    );
    for (const [, name, type] of fields) compare(ours.properties[name], type, `${path}.${name}`);
  };
  compare(toOpenApi(podSpecSchema), "V1PodSpec", "spec");
  expect(differences).toEqual([]);
  expect(compared).toBeGreaterThan(500);
});
