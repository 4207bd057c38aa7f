import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { auditPath } from "../../protocol/audit.js";
import { hostTopics, subjects } from "../../protocol/subjects.js";
import { ask } from "../../services/lib/bus/index.js";
import { commandsOf } from "../support/cli.js";
import { fileFleet, loseHost, MATCHES, SERVERS, startMatch } from "../support/file-game.js";
import { temporaryFolder } from "../support/folder.js";
import { newToken } from "../support/new-token.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const dev = useDev({ ports: 10 });
const { succeeds, fails } = commandsOf(dev);

const storedFiles = () => {
  const store = path.join(dev.dir, "store/games");
  const entries = existsSync(store) ? readdirSync(store, { recursive: true, withFileTypes: true }) : [];
  return entries.filter((entry) => entry.isFile()).map((entry) => path.join(entry.parentPath, entry.name));
};

async function askAs(host: string, request: object): Promise<unknown> {
  const { agentPassword } = JSON.parse(readFileSync(path.join(dev.dir, "dev.json"), "utf8"));
  const nats = await dev.connect({ user: "agents", pass: agentPassword });
  return ask(nats, subjects.fromHost(host, hostTopics.files), request, "the gateway");
}

test("an admin, and nobody else, runs commands beside a game and copies its files", async () => {
  await dev.apply(fileFleet("live", undefined, { env: [{ name: "MAP", value: "dust" }] }));
  const { server, match } = await startMatch(dev, "live");
  const script = "head -c 3000000 /dev/urandom >big.bin; sha256sum <big.bin; echo $MAP >/dev/stderr; exit 7";
  const ran = await dev.cli(["exec", server, "--", "sh", "-c", script]);
  expect(ran).toMatchObject({ code: 7, stderr: "dust\n" });

  const folder = temporaryFolder();
  await succeeds(`cp ${match}:./big.bin ${folder}`);
  const copy = readFileSync(path.join(folder, "big.bin"));
  expect(ran.stdout).toContain(createHash("sha256").update(copy).digest("hex"));
  expect(await fails(`cp ${server}:../../x ${folder}`)).toContain('the path "../../x" has ".."');
  expect(readdirSync(folder)).toEqual(["big.bin"]);
  expect((await dev.api("GET", `${auditPath()}?limit=2`)).body.items).toMatchObject([
    { by: "admin", verb: "cp", kind: "Match", name: match, summary: "big.bin, 3000000 bytes" },
    { verb: "exec", kind: "GameServer", name: server, summary: expect.stringContaining("big.bin") },
  ]);
  expect((await dev.api("GET", `${SERVERS}/typo/file?path=big.bin`)).body.message).toContain("nothing is kept of");
  const onMatch = await dev.api("POST", `${SERVERS}/${match}/exec`, { body: { command: ["id"] } });
  expect(onMatch.body.message).toContain(`name "${server}"`);

  const token = await newToken(dev, "ci", "deployer");
  expect((await dev.api("GET", `${SERVERS}/${server}/file?path=big.bin`, { token })).status).toBe(403);
  expect((await dev.api("GET", `${MATCHES}/${match}/file?path=big.bin`, { token })).status).toBe(403);
  expect((await dev.api("POST", `${SERVERS}/${server}/exec`, { token, body: { command: ["id"] } })).status).toBe(403);

  const own = {
    namespace: "default",
    name: server,
    uid: (await dev.api("GET", `${SERVERS}/${server}`)).body.metadata.uid,
  };
  const address = (host: string, object: string) => askAs(host, { type: "address", server: own, object, bytes: 1 });
  expect(await address("host-0", "a.dmp")).toHaveProperty("url");
  expect(await address("host-9", "a.dmp")).toMatchObject({ error: { code: "Forbidden" } });
  expect(await address("host-0", "../a.dmp")).toMatchObject({ error: { code: "Invalid" } });

  const left = dev.spawnCli(["exec", server, "--", "sh", "-c", "setsid sleep 600 & echo $!; wait"]);
  const pid = await until(() => Number(left.output()), "the command runs");
  await left.stop("SIGKILL");
  await until(() => !existsSync(`/proc/${pid}/fd/1`), "the command has ended with its caller");
});

test("drain --wait returns only when the last match's files are stored", async () => {
  await dev.apply(fileFleet("last", { paths: ["*.dmp"] }));
  const { server, order, status } = await startMatch(dev, "last");
  // A file where the store needs a folder.
  const obstacle = path.join(dev.dir, "store/games/default", server);
  mkdirSync(path.dirname(obstacle), { recursive: true });
  writeFileSync(obstacle, "");
  await order('fs.writeFileSync("last.dmp", "dump"); process.exit(3)');
  await until(async () => (await status()).outcome === "Crashed", "the game has obeyed");
  for (const fleet of ["live", "last"]) await dev.api("DELETE", `${SERVERS.replace("gameservers", "fleets")}/${fleet}`);

  const draining = dev.spawnCli(["drain", "host-0", "--wait"]);
  await until(() => draining.hasEnded() || draining.output().includes("to reach the store"), "the drain waits");
  const why = await dev.api("GET", "/apis/stadion.dev/v1alpha1/hosts/host-0/why");
  expect(why.body.causes).toMatchObject([
    { message: expect.stringContaining("would be lost") },
    { code: "FilesWaiting" },
  ]);
  rmSync(obstacle);
  expect((await draining.ended).code).toBe(0);
  expect(storedFiles().filter((file) => file.endsWith("last.dmp"))).toHaveLength(1);
  await succeeds("uncordon host-0");
});

test("each match keeps its own log, and the last one the files, when their host is gone", async () => {
  await dev.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "keys" }, stringData: { KEY: "hushValue" } });
  const collect = { paths: ["dumps/*.dmp", "saved"], when: "OnFailure" };
  await dev.apply(fileFleet("arena", collect, { envFrom: [{ secretRef: { name: "keys" } }] }));
  const first = await startMatch(dev, "arena");
  await first.print("in the first", 'process.env.KEY + " in the first"');
  await first.order('sdk("ready")');
  await until(async () => (await dev.api("GET", `${SERVERS}/${first.server}`)).body.status.state === "Ready", "Ready");
  const second = await startMatch(dev, "arena", { selectors: [{ gameServerName: first.server }] });
  await second.print("in the second");
  expect(await second.log()).toBe("in the second\n");
  const following = dev.spawnCli(["logs", "-f", second.match]);
  await until(() => following.output().includes("in the second"), "the log is followed");

  await second.order(`
    fs.mkdirSync("dumps"); fs.mkdirSync("saved/deep", { recursive: true });
    fs.writeFileSync("dumps/a b.dmp", "dump"); fs.writeFileSync("dumps/other.txt", ""); fs.writeFileSync("saved/deep/empty", "");
    fs.symlinkSync(process.execPath, "dumps/link.dmp");
    process.exit(3)`);
  expect(await following.ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/ended at .* with code 3/) });
  await until(
    () => storedFiles().filter((file) => file.endsWith("index.json") && file.includes(first.server)).length === 2,
    "both are stored",
  );
  const status = await until(async () => (await second.status()).files && second.status(), "the match lists its files");
  expect(status).toMatchObject({
    files: [
      { path: "dumps/a b.dmp", bytes: 4 },
      { path: "saved/deep/empty", bytes: 0 },
    ],
    filesMessage: expect.stringMatching(/^"dumps\/link.dmp" was not kept/),
  });
  const [cause] = (await dev.api("GET", `${MATCHES}/${second.match}/why`)).body.causes;
  expect(cause.nextStep).toContain(`cp '${second.match}:dumps/a b.dmp' .`);
  const claim = {
    type: "report",
    server: { namespace: "default", name: first.server, uid: "x" },
    match: first.match,
    files: [],
  };
  expect(await askAs("host-9", claim)).toMatchObject({ error: { code: "Forbidden" } });

  await loseHost(dev);
  // In one step, since the next server may be writing there.
  renameSync(path.join(dev.dir, "hosts/host-0/logs"), path.join(dev.dir, "lost-logs"));
  expect(await succeeds(`logs ${first.match}`)).toBe(
    "booted\n<hidden> in the first\n[stadion] the match is over, and its server went on\n",
  );
  expect(await second.log()).toMatch(/^in the second\n\[stadion\] the server ended at .* with code 3/);
  expect(await succeeds(`logs ${first.server} --tail 3`)).toMatch(/^<hidden> in the first\nin the second\n\[stadion\]/);
  for (const name of [first.match, second.match, first.server])
    expect((await dev.cli(["cp", `${name}:dumps/a b.dmp`, "-"])).stdout).toBe("dump");
  expect(await fails(`cp ${second.match}:dumps/link.dmp -`)).toContain("leads out of the game's working folder");
  for (const file of storedFiles()) expect(readFileSync(file, "utf8")).not.toContain("hushValue");
});
