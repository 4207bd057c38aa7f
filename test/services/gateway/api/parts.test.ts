import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  conflictsOf,
  fieldsOf,
  ownersAfter,
  readOwners,
  withoutAbandoned,
  writeOwners,
  type Manager,
  type Owner,
} from "../../../../services/gateway/api/managed-fields.js";
import { parseResourcePath } from "../../../../services/gateway/api/paths.js";
import { decodeProtobuf } from "../../../../services/gateway/api/protobuf.js";
import { ApiError } from "../../../../services/gateway/http/status.js";
import { Events, SERVER_EVENTS_MAX } from "../../../../services/gateway/read-model/events.js";
import { Table, type Row } from "../../../../services/gateway/read-model/table.js";

const SEEDED = { seed: 7, numRuns: 300 };

function throwsOnlyRefusals(parse: () => unknown): boolean {
  try {
    parse();
    return true;
  } catch (error) {
    return error instanceof ApiError && error.code < 500;
  }
}

test("a table gives its rows as they were at any version, or says that it cannot", () => {
  const HISTORY = 8;
  const steps = fc.array(fc.record({ name: fc.constantFrom("a", "b", "c"), removes: fc.boolean() }), {
    maxLength: 30,
    size: "max",
  });
  fc.assert(
    fc.property(steps, (changes) => {
      const table = new Table<Row>(HISTORY);
      table.history.open(0);
      const past = [table.rows.valuesArray()];
      for (const { name, removes } of changes) {
        const version = past.length;
        table.change({
          version,
          before: table.get("", name),
          after: removes ? undefined : { namespace: "", name, version },
        });
        past.push(table.rows.valuesArray());
      }
      const expected = past.map((rows, version) => (changes.length - version <= HISTORY ? rows : undefined));
      expect(past.map((_rows, version) => table.snapshotAt(version)?.valuesArray())).toEqual(expected);
    }),
    SEEDED,
  );
});

test("servers' events are bounded, and push out none of a Fleet's", () => {
  const events = new Events();
  const about = (kind: string, name: string): any => ({ kind, namespace: "default", name });
  const record = (sequence: number, address: any) =>
    events.apply({ sequence, events: [{ about: address, at: 0, reason: "Made", message: "" }] } as any);
  record(1, about("Fleet", "arena"));
  const last = SERVER_EVENTS_MAX * 2;
  for (let index = 2; index <= last; index++) record(index, about("GameServer", `arena-${index}`));
  expect(events.table.rows.size).toBeLessThanOrEqual(SERVER_EVENTS_MAX + 1);
  const kept = [about("Fleet", "arena"), about("GameServer", "arena-2"), about("GameServer", `arena-${last}`)];
  expect(kept.map((address) => events.about(address).length)).toEqual([1, 0, 1]);
});

describe("field ownership", () => {
  const applier = (manager: string): Manager => ({
    manager,
    operation: "Apply",
    apiVersion: "v1",
    time: "2030-01-01T00:00:00Z",
  });
  const values = fc.dictionary(fc.constantFrom("a", "b", "c.d", "__proto__"), fc.constantFrom("1", "2"), {
    noNullPrototype: true,
  });

  test("whatever is applied unforced, the object is the union of what each manager last applied", () => {
    fc.assert(
      fc.property(fc.array(fc.tuple(fc.constantFrom("one", "two", "three"), values)), (applies) => {
        let live: any = {};
        let owners: Owner[] = [];
        const selectorLists = new Map<string, Record<string, string>>();
        for (const [name, data] of applies) {
          const written = fieldsOf({ data });
          const base: any = withoutAbandoned(live, owners, applier(name), written);
          const change = { before: live, after: { data: { ...base.data, ...data } }, written };
          const disagrees = [...selectorLists].some(
            ([other, fields]) =>
              other !== name &&
              Object.entries(fields).some(([key, value]) => Object.hasOwn(data, key) && data[key] !== value),
          );
          expect(conflictsOf(owners, applier(name), change).length > 0).toBe(disagrees);
          if (disagrees) continue;
          selectorLists.set(name, data);
          live = change.after;
          owners = readOwners(JSON.parse(JSON.stringify(writeOwners(ownersAfter(owners, applier(name), change)))));
          expect(new Map(Object.entries(live.data))).toEqual(
            new Map([...selectorLists.values()].flatMap(Object.entries)),
          );
        }
      }),
      SEEDED,
    );
  });

  test("applying the same again later changes no entry", () => {
    const object = { spec: { replicas: 1 } };
    const owners = ownersAfter([], applier("one"), { before: undefined, after: object, written: fieldsOf(object) });
    const later = { ...applier("one"), time: "2031-01-01T00:00:00Z" };
    expect(ownersAfter(owners, later, { before: object, after: object, written: fieldsOf(object) })).toEqual(owners);
  });
});

describe("protobuf bodies", () => {
  const field = (number: number, ...parts: (string | Buffer)[]): Buffer => {
    const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
    return Buffer.concat([Buffer.from([(number << 3) | 2, bytes.length]), bytes]);
  };
  const envelope = (kind: string, raw: Buffer) =>
    Buffer.concat([Buffer.from("k8s\0"), field(1, field(1, "v1"), field(2, kind)), field(2, raw)]);

  test("a Secret reads as its JSON would, with __proto__ as a key", () => {
    const raw = Buffer.concat([
      field(1, field(1, "keys"), field(2, "")),
      field(2, field(1, "__proto__"), field(2, "x")),
    ]);
    expect(JSON.stringify(decodeProtobuf(envelope("Secret", raw)))).toBe(
      '{"apiVersion":"v1","kind":"Secret","metadata":{"name":"keys"},"data":{"__proto__":"eA=="}}',
    );
  });

  test("a delete's dry run is seen", () => {
    expect(decodeProtobuf(envelope("DeleteOptions", field(5, "All")))).toMatchObject({ dryRun: ["All"] });
  });

  test("any bytes are read or refused", () => {
    const kinds = fc.constantFrom("Secret", "ConfigMap", "Namespace", "DeleteOptions", "Pod");
    const bytes = fc.uint8Array({ max: 100, maxLength: 60 });
    fc.assert(
      fc.property(kinds, bytes, (kind, raw) =>
        throwsOnlyRefusals(() => decodeProtobuf(envelope(kind, Buffer.from(raw)))),
      ),
      SEEDED,
    );
  });
});

test("any path is read or refused", () => {
  const segment = fc.oneof(fc.constantFrom("api", "apis", "v1", "namespaces", "watch", "%", "%2F", ""), fc.string());
  fc.assert(
    fc.property(fc.array(segment), (segments) => throwsOnlyRefusals(() => parseResourcePath(`/${segments.join("/")}`))),
    SEEDED,
  );
});
