import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import {
  checkManifests,
  formatFileProblem,
  formatNotice,
  MANIFEST_BYTES_MAX,
  readManifests,
} from "../../../../services/lib/manifests/index.js";
import { SEEDED } from "../../../protocol/resources/samples.js";

const FLEET = `apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
  annotations: { owner: "Zoë" }
spec:
  replicas: 2
  template:
    spec:
      ports:
        - name: default
          containerPort: 7654
      template:
        spec:
          containers:
            - name: game
              image: example.com/game:1
`;
const OBJECT = parse(FLEET);

const bytesOf = (source: string | Uint8Array) => (typeof source === "string" ? Buffer.from(source) : source);
const check = (source: string | Uint8Array): any[] => checkManifests(bytesOf(source), "fleet.yaml");
const values = (source: string | Uint8Array) =>
  readManifests(bytesOf(source), "fleet.yaml").map((each) => (each.ok ? each.value : each.problems));
const problems = (source: string | Uint8Array) => check(source).flatMap((document) => document.problems ?? []);
const notices = (source: string) => check(source).flatMap((document) => document.notices.map(formatNotice));

describe("a file gives the same Fleet", () => {
  const utf16 = (text: string) => Buffer.from(text, "utf16le");
  test.each<[string, string | Uint8Array]>([
    ["with a byte order mark", `\ufeff${FLEET}`],
    ["with CRLF", FLEET.replaceAll("\n", "\r\n")],
    ["with CR", FLEET.replaceAll("\n", "\r")],
    ["in UTF-16", utf16(`\ufeff${FLEET.replaceAll("\n", "\r\n")}`)],
    ["in big-endian UTF-16", utf16(`\ufeff${FLEET}`).swap16()],
    ["with a comment in Latin-1", Buffer.concat([Buffer.from("# café\n", "latin1"), Buffer.from(FLEET)])],
    ["among empty documents", `---\n# nothing\n---\n\ufeff${FLEET}...\n---\n`],
    ["with no last line break", FLEET.trimEnd()],
    ["with DOS's end mark", `${FLEET}\x1a`],
    ["indented as a whole", FLEET.replace(/^/gm, "    ")],
    ["as JSON with tabs", JSON.stringify(OBJECT, null, "\t")],
    [
      "as a List",
      stringify({
        apiVersion: "v1",
        kind: "List",
        items: [
          { kind: "List", items: [OBJECT] },
          { kind: "List", items: null },
        ],
      }),
    ],
    [
      "as a FleetList",
      stringify({
        apiVersion: "agones.dev/v1",
        kind: "FleetList",
        items: [{ metadata: OBJECT.metadata, spec: OBJECT.spec }],
      }),
    ],
    ["with null values", FLEET.replace("  replicas: 2\n", "  replicas: 2\n  strategy:\n  priorities: ~\n")],
    ["with a status", `${FLEET}status: { replicas: 9, players: null, whatever: 1 }\n`],
  ])("%s", (_, source) => {
    const [clean] = check(FLEET);
    expect(clean.verdict).toBe("accepted");
    expect(check(source).map((document) => document.resource ?? document)).toEqual([clean.resource]);
  });
});

describe("YAML is read as kubectl reads it", () => {
  test.each<[string, unknown]>([
    [
      "[yes, No, on, OFF, y, n, yEs, 'yes', ~, Null]",
      [true, false, true, false, true, false, "yEs", "yes", null, null],
    ],
    ["[0644, 0o17, 0x1F, -0b11, 08, 1_000, 1e3, .5, -0]", [420, 15, 31, -3, 8, 1000, 1000, 0.5, 0]],
    ["[12:30, 2020-01-01, 1.2.3, 12e4567, 0x, _1]", ["12:30", "2020-01-01", "1.2.3", "12e4567", "0x", "_1"]],
    ["[., .., e5, -e5, E1, 1e, +, ./run, .info]", [".", "..", "e5", "-e5", "E1", "1e", "+", "./run", ".info"]],
    ["%YAML 1.2\n---\n[yes, 0644]", [true, 420]],
    ["a: \ufffd", { a: "\ufffd" }],
    ["[!!str 1, !!int '1', !!binary aGk=]", ["1", 1, "hi"]],
    ["{on: 1, 0x10: 2}", { true: 1, 16: 2 }],
    [
      "a: &a {x: 1, z: 1}\nb: {<<: *a, x: 2}\nc: {x: 2, <<: *a}\nd: {<<: [{x: 3}, *a]}",
      { a: { x: 1, z: 1 }, b: { x: 2, z: 1 }, c: { x: 1, z: 1 }, d: { x: 3, z: 1 } },
    ],
    [
      'a:\n  b: ["it\'s ]", # [\n"c"]\n  d: "e\nf"\n  g: \'h\'\'\ni\'',
      { a: { b: ["it's ]", "c"], d: "e f", g: "h' i" } },
    ],
    ['a: "b"#c', { a: "b" }],
    ["[a,#b\n c]", ["a", "c"]],
    ["a: |\n  [b,\n  c\nd: 1", { a: "[b,\nc\n", d: 1 }],
  ])("%j", (source, value) => {
    expect(values(source)).toEqual([value]);
  });

  test("JSON objects may follow one another", () => {
    expect(readManifests(Buffer.from('{"a": "}"}{"b": 1}\n\n{\n"c": 1}'), "a.json")).toMatchObject([
      { line: 1, value: { a: "}" } },
      { line: 1, value: { b: 1 } },
      { line: 3, value: { c: 1 } },
    ]);
  });

  test("__proto__ is just a key", () => {
    expect(JSON.stringify(values("a: &a {__proto__: {b: 1}}\n<<: *a"))).toBe(
      '[{"a":{"__proto__":{"b":1}},"__proto__":{"b":1}}]',
    );
  });

  test("the last of a repeated key wins, with a notice", () => {
    const source = FLEET.replace("  replicas: 2\n", "  replicas: 2\n  replicas: 3\n");
    expect(check(source)[0].resource.spec.replicas).toBe(3);
    expect(notices(source)).toEqual(['fleet.yaml:8: "replicas" is also on line 7; the last one is used']);
    expect(notices(FLEET + FLEET)).toContainEqual(expect.stringContaining("put --- before it"));
  });
});

describe("problems", () => {
  test("all come at once, in order, with file, line, field and remedy", () => {
    const bad = FLEET.replace("replicas: 2", "replica: 2")
      .replace("7654", "7654\n          hostPort: 7777")
      .replace("    image:", "image:");
    expect(problems(`${FLEET}---\n${bad}`).map(formatFileProblem)).toEqual([
      expect.stringMatching(/^fleet.yaml:25: spec.replica: .*did you mean replicas/),
      expect.stringMatching(/^fleet.yaml:31: spec.template.spec.ports\[0\].hostPort: .*remove hostPort: 7777/),
      expect.stringMatching(/^fleet.yaml:35: .*containers\[0\].image: Required/),
      expect.stringMatching(/^fleet.yaml:36: .*image belongs under .*containers\[\]/),
    ]);
  });

  test("point at the label, the anchor or the item that is at fault", () => {
    expect(problems(FLEET.replace("  name: arena", "  name: arena\n  labels:\n    a: b\n    c: ${C}"))).toMatchObject([
      { line: 7, value: "${C}", remedy: expect.stringContaining("placeholder") },
    ]);
    expect(problems(`status: &a\n  scheduling: Tight\n${FLEET}  <<: *a\n`)).toMatchObject([
      { line: 2, field: "spec.scheduling" },
    ]);
    expect(problems(JSON.stringify({ kind: "List", items: [1, { kind: "Flet" }] }, null, 2))).toMatchObject([
      { line: 4 },
      { line: 6, remedy: "did you mean Fleet?" },
    ]);
  });

  test.each<[string | Uint8Array, number, string]>([
    ["a:\n\tb: 1", 2, "not tabs"],
    ["a: 1\n\n b: 2", 3, "line it up with the key above"],
    ["a:\n    b: 1\n  c: 2", 3, "line the key up"],
    ["a: 1\nb: {{ .Values.b }}", 2, "render the template"],
    ["a: 1\nb: [ID]/image", 2, "put all of it in quotes"],
    ['a: 1\nb: "C:\\games"\n', 2, "single quotes"],
    ['a:\n  b: "c\n  d: 1\n', 2, "close the quote"],
    ["a: 1\n<<<<<<< HEAD\nb: 1\n", 2, "finish the merge"],
    [`\`\`\`json\n${JSON.stringify(OBJECT)}\n\`\`\`\n`, 1, "remove it"],
    [FLEET.replace("kind: ", "kind:\u00a0"), 2, "ordinary spaces"],
    [FLEET.replace("  replicas", "\u00a0\u00a0replicas"), 7, "ordinary spaces"],
    ['{\n"a": 1\n"b": 2}', 2, "commas"],
    ["a: 1\nb: &b [*b]", 2, "define the anchor"],
    ["a: .inf", 1, "quotes"],
    [`// mine\n${JSON.stringify(OBJECT, null, 2)}`, 1, "begin it with #"],
    ["a: 1\nb: \x00", 2, "save it as UTF-8"],
    [Buffer.from(FLEET, "utf16le"), 1, "save it as UTF-8"],
    [Buffer.from(FLEET, "latin1"), 5, "save the file as UTF-8"],
  ])("of syntax: case %#", (source, line, remedy) => {
    expect(problems(source)).toMatchObject([{ file: "fleet.yaml", line, remedy: expect.stringContaining(remedy) }]);
  });

  test("in one document do not hide the next", () => {
    expect(check(`a: b: c\n---\n${FLEET}`).map(({ verdict, line }) => [verdict, line])).toEqual([
      ["refused", 1],
      ["accepted", 3],
    ]);
  });
});

describe("notices", () => {
  test.each([
    ["apps/v1", "Deployment", "skipped"],
    ["v1", "Service", "skipped"],
    ["v1", "Event", "skipped"],
    ["argoproj.io/v1alpha1", "Rollout", "skipped"],
    ["gkehub.cnrm.cloud.google.com/v1", "Fleet", "skipped"],
    ["v1", "Fleet", "refused"],
    ["v1", "Configmap", "refused"],
    ["agoens.dev/v1", "Fleet", "refused"],
    ["agones.dev/v1", "Fleets", "refused"],
    ["multicluster.agones.dev/v1", "ClusterPolicy", "refused"],
  ])("%s %s is %s", (apiVersion, kind, verdict) => {
    const [document] = check(stringify({ ...OBJECT, apiVersion, kind }));
    expect(document.verdict).toBe(verdict);
    expect(document.notices.map(formatNotice)).toEqual(
      verdict === "skipped" ? [expect.stringContaining(`skipped ${kind} "arena"`)] : [],
    );
  });

  test("name each Kubernetes-only field", () => {
    expect(notices(`${FLEET}          enableServiceLinks: yes\n`)).toEqual([
      "fleet.yaml:18: spec.template.spec.template.spec.enableServiceLinks is kept, but has no effect outside Kubernetes",
    ]);
  });
});

describe("limits", () => {
  const doubling = Array.from({ length: 60 }, (_, level) => `a${level + 1}: &a${level + 1} [*a${level}, *a${level}]`);
  test.each([
    ["3 MiB", "#".repeat(MANIFEST_BYTES_MAX + 1)],
    ["64 levels", "[".repeat(10_000)],
    ["64 levels", '{"a":'.repeat(10_000)],
    ["64 levels", "- ".repeat(10_000)],
    ["aliases", ["a0: &a0 x", ...doubling].join("\n")],
    ["aliases", `a: &a ${"x".repeat(100_000)}\nb: [${"*a,".repeat(100)}]`],
    ["words and signs", `[${"a,".repeat(300_000)}]`],
    ["5000 documents", "{}".repeat(6000)],
    ["5000 documents", "---\n".repeat(6000)],
    ["5000 documents", `{kind: List, items: [${"1,".repeat(5001)}]}`],
  ])("%s", (limit, source) => {
    expect(problems(source)).toMatchObject([{ message: expect.stringContaining(limit) }]);
  });
});

describe("at random", () => {
  test("any JSON value is read back from JSON", () => {
    fc.assert(
      fc.property(
        fc.jsonValue({ maxDepth: 3, stringUnit: "grapheme" }),
        fc.constantFrom("", "\t", "  "),
        (value, indent) => {
          const text = JSON.stringify({ value }, null, indent);
          expect(values(text)).toEqual([JSON.parse(text)]);
        },
      ),
      SEEDED,
    );
  });

  test("no damage makes the reader throw, or lose the line", () => {
    const piece = fc.constantFrom(
      ..."[]{}:,-?&*!|>'\"#%\t\n\\ ".split(""),
      "\n---\n",
      ": ",
      "- ",
      "<<: ",
      "&a ",
      "*a",
      "!!int ",
      "? ",
      "\n  ",
      "",
    );
    const edits = fc.array(fc.tuple(fc.nat(FLEET.length), fc.nat(3), piece), { minLength: 1, maxLength: 5 });
    const damaged = fc
      .tuple(fc.constantFrom(FLEET, JSON.stringify(OBJECT), ""), edits)
      .map(([text, list]) => list.reduce((now, [at, cut, put]) => now.slice(0, at) + put + now.slice(at + cut), text));
    fc.assert(
      fc.property(fc.oneof({ weight: 9, arbitrary: damaged }, { weight: 1, arbitrary: fc.uint8Array() }), (source) => {
        const lineCount = bytesOf(source).filter((byte) => byte === 10 || byte === 13).length + 1;
        return problems(source).every(
          ({ line, message, remedy }) => line >= 1 && line <= lineCount && message && remedy,
        );
      }),
      { ...SEEDED, numRuns: 1500 },
    );
  });
});
