/** The package as a user gets it: installed from a copy of the source, in a folder that has nothing of this checkout. */
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import type { Endpoints } from "../../services/dev/endpoints.js";
import { packageRoot, readJsonFile } from "../../services/lib/system/index.js";
import { spawnCommand } from "../support/command.js";
import { reservePortRange } from "../support/ports.js";
import { until } from "../support/wait.js";

const TARBALL_BYTES_MAX = 2 * 2 ** 20;
const INSTALL_MS_MAX = 600_000;
const NOT_SOURCE = /^(\.git|\.cache|\.stadion|stadion-cluster|node_modules|dist|test)$/;
/** The checkout's own, or those of a folder above it. */
const modules = path.resolve(createRequire(import.meta.url).resolve("typescript/package.json"), "../..");

const env = {
  // npm puts the checkout's programs on PATH, which would hide a build tool that the package fails to ask for.
  PATH: process.env
    .PATH!.split(path.delimiter)
    .filter((folder) => !folder.includes("node_modules"))
    .join(path.delimiter),
  NODE_PATH: "",
  // As on a machine with no compiler: node-gyp gives up at once on the optional add-ons of dockerode's SSH client.
  NODE_GYP_FORCE_PYTHON: "false",
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
};

let root: string;
let source: string;

async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await spawnCommand(program, args, { cwd, env }).ended;
  expect(code, `${program} ${args.join(" ")}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

beforeAll(async () => {
  root = mkdtempSync(path.join(tmpdir(), "stadion-package-"));
  source = path.join(root, "source");
  cpSync(packageRoot, source, {
    recursive: true,
    filter: (file) => !NOT_SOURCE.test(path.relative(packageRoot, file)),
  });
  await run(source, "git", "init", "--quiet");
  await run(source, "git", "add", ".");
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  await run(source, "git", ...author, "commit", "--quiet", "--no-verify", "--message", "The source");
  symlinkSync(modules, path.join(source, "node_modules"));
});
afterAll(() => rmSync(root, { recursive: true, force: true }));

async function install(name: string, what: string): Promise<string> {
  const app = path.join(root, name);
  mkdirSync(app);
  writeFileSync(path.join(app, "package.json"), JSON.stringify({ private: true, type: "module" }));
  await run(app, "npm", "install", what);
  return app;
}

/** Compiles the example matchmaker, and some mistakes that the declarations must catch. */
async function compileMatchmaker(app: string): Promise<void> {
  cpSync(path.join(app, "node_modules/stadion/deploy/matchmakers/nats.ts"), path.join(app, "matchmaker.ts"));
  const mistakes = [
    'import type { Allocated, Allocation, StadionClient } from "stadion";',
    "declare const client: StadionClient, allocation: Allocation, allocated: Allocated;",
    ...[
      'client.allocate({ selectors: [{ gameServerState: "Asleep" }] });',
      "allocation.gameServerName;",
      "allocated.ports[0].port.toUpperCase();",
    ].map((line) => `// @ts-expect-error\n${line}`),
  ];
  writeFileSync(path.join(app, "mistakes.ts"), mistakes.join("\n"));
  const types = ["--typeRoots", path.join(modules, "@types"), "--types", "node", "--skipDefaultLibCheck"];
  const tsc = path.join(modules, "typescript/bin/tsc");
  await run(app, process.execPath, tsc, "--strict", "--module", "nodenext", ...types, "matchmaker.ts", "mistakes.ts");
}

async function expectToWork(app: string): Promise<void> {
  await compileMatchmaker(app);
  expect(existsSync(path.join(app, "node_modules/@aws-sdk"))).toBe(false);
  await run(app, process.execPath, "node_modules/stadion/dist/services/gateway/store/s3-store.js");
  const { from, to, release } = await reservePortRange(10);
  const args = ["dev", "--example", "--free-ports", "--port-range", `${from}-${to}`];
  const dev = spawnCommand(path.join(app, "node_modules/.bin/stadion"), args, { cwd: app, env });
  onTestFinished(() => dev.stop().then(release));
  await until(() => dev.hasEnded() || dev.output().includes("it answered"), "the example match", {
    timeoutMs: 120_000,
  });
  expect(dev.output()).toContain('it answered "ACK: hello"');
  expect(await run(app, process.execPath, "matchmaker.js")).toMatch(/^example-\S+ is at 127\.0\.0\.1:\d+\n$/);

  const { http } = readJsonFile<Endpoints>(path.join(app, ".stadion/endpoints.json"))!;
  const script = await fetch(`${http}/console/assets/console.js`);
  expect(await script.text()).toBe(
    readFileSync(path.join(app, "node_modules/stadion/dist/services/console/assets/console.js"), "utf8"),
  );
}

test(
  "from `npm pack`, a small tarball runs a match and serves a typed matchmaker",
  async () => {
    const output = await run(source, "npm", "pack", "--json", "--foreground-scripts=false", "--pack-destination", root);
    const [{ filename, size, files }] = Object.values<any>(JSON.parse(output));
    const names: string[] = files.map((file: any) => file.path);
    expect(size).toBeLessThan(TARBALL_BYTES_MAX);
    expect(names).toEqual(
      expect.arrayContaining(["LICENSE", "protocol/proto/allocation.proto", "protocol/proto/sdk.proto"]),
    );
    expect(names.filter((name) => /^(services|actors|test)\/|\.map$|tsbuildinfo$/.test(name))).toEqual([]);
    await expectToWork(await install("from-tarball", path.join(root, filename)));
  },
  INSTALL_MS_MAX,
);

// npm installs every build tool once more for this, which takes minutes.
test.runIf(process.env.EVERY_INSTALL)(
  "from a git URL, it builds itself and does the same (needs EVERY_INSTALL=1)",
  async () => expectToWork(await install("from-git", `git+${pathToFileURL(source).href}`)),
  INSTALL_MS_MAX,
);
