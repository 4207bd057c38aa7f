import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { createAuthority, formatKubeconfig } from "../../services/lib/pki/index.js";
import { freePort, packageRoot } from "../../services/lib/system/index.js";
import { commandsOf, toYaml, useFolder } from "../support/cli.js";
import { runStadion } from "../support/command.js";
import { fleetManifest } from "../support/dev.js";

const folder = useFolder();
const { succeeds, fails } = commandsOf({
  cli: (args, options) =>
    runStadion(args, { cwd: folder.dir, ...options, env: { STADION_KUBECONFIG: "", ...options?.env } }),
});

function kubeconfigFor(server: string): string {
  const contexts = [{ name: "c", context: { cluster: "c", user: "u" } }];
  return toYaml({
    clusters: [{ name: "c", cluster: { server } }],
    users: [{ name: "u", user: { token: "s3cret" } }],
    contexts,
  });
}

test("a drain's deadline needs a unit, since 30 seconds in place of 30 minutes would end matches", async () => {
  expect(await fails("drain eu-7 --deadline 30")).toContain("Give a unit, such as 30s or 30m.");
});

test("a command that only calls the API loads neither NATS nor the resources' schemas, which would double its start", async () => {
  const hook = folder.write(
    "hook.mjs",
    "export const load = (url, context, next) => (process._rawDebug(url), next(url, context));",
  );
  const register = folder.write(
    "register.cjs",
    `require("node:module").register(${JSON.stringify(pathToFileURL(hook))});`,
  );
  const kubeconfig = folder.write("closed", kubeconfigFor(`https://127.0.0.1:${await freePort()}`));
  const env = { NODE_OPTIONS: `--require ${JSON.stringify(register)}`, STADION_KUBECONFIG: kubeconfig };
  const { stderr: loaded } = await runStadion(["get", "fleets"], { env });
  expect(loaded).toContain("cli/client/get.js");
  expect(loaded).not.toMatch(/node_modules\/nats\/|resources\/index\.js/);
});

describe("validate", () => {
  const fleet = fleetManifest("arena", 1);
  fleet.spec.template.spec.template.spec.serviceAccountName = "agones-sdk";

  test("needs no cluster, and names the fields that are ignored", async () => {
    folder.write("fleet.yaml", toYaml(fleet));
    expect(await succeeds("validate -f fleet.yaml")).toMatch(
      /^fleet.yaml:1: fleet.agones.dev\/arena is valid\nfleet.yaml:18: \S+serviceAccountName is kept, but has no effect/,
    );
  });

  test("takes the flags of every other command, before its name too", async () => {
    folder.write("flags.yaml", toYaml(fleetManifest("arena", 1)));
    for (const line of ["validate -n eu --kubeconfig none -o name", "--kubeconfig=none -n eu -oname validate"])
      expect(await succeeds(`${line} -f flags.yaml`)).toBe("fleet.agones.dev/arena\n");
    expect(await fails("--kubeconfig none rollout -n eu status arena")).toContain("none does not exist");
    expect(await fails("-n eu launch")).toContain("unknown command 'launch'");
  });

  test("prints all of its findings when it fails, however slow their reader", async () => {
    const documents = Array.from({ length: 2000 }, (_, index) => fleetManifest(`a${index}`, -1));
    const file = folder.write("many.json", documents.map((each) => JSON.stringify(each)).join("\n"));
    const main = path.join(packageRoot, "dist/services/cli/main.js");
    const child = spawn(process.execPath, [main, "validate", "-o", "json", "-f", file]);
    const exited = once(child, "exit");
    const [stdout] = await Promise.all([
      once(child.stdout, "readable")
        .then(() => Promise.race([exited, sleep(500)]))
        .then(() => text(child.stdout)),
      text(child.stderr),
    ]);
    expect(JSON.parse(stdout).documents).toHaveLength(documents.length);
    expect(await exited).toEqual([1, null]);
  });

  test("reads a folder in order, without hidden files, and deeper only with -R", async () => {
    folder.write("tree/b.json", JSON.stringify(fleetManifest("b", 1)));
    folder.write("tree/a.YAML", Buffer.from(`\ufeff${toYaml(fleetManifest("a", 1))}`, "utf16le"));
    folder.write("tree/._a.yaml", "\0\x05\x16\x07");
    folder.write("tree/README.md", "# not: [yaml");
    folder.write("tree/deeper/c.yml", toYaml(fleetManifest("c", 1)));
    const objectsOf = (json: string) => JSON.parse(json).documents.map(({ object }: any) => object.split("/")[1]);
    expect(objectsOf(await succeeds("validate -f tree -o json"))).toEqual(["a", "b"]);
    expect(objectsOf(await succeeds("validate -R -f tree -o json"))).toEqual(["a", "b", "c"]);
  });

  test("counts files that are missing, too large or broken among the problems", async () => {
    folder.write("huge.yaml", "# padding\n".repeat(400_000));
    const message = await fails("validate -f absent.yaml -f huge.yaml -f -", { input: "kind: [Fleet\n" });
    expect(message).toMatch(
      /^error: 3 problems found:\nabsent.yaml: does not exist.*\nhuge.yaml:1: .*\n<stdin>:\d: .*\n$/,
    );
    expect(await fails("validate -f -", { input: "# nothing\n" })).toContain("no document in standard input");
  });
});

describe("a cluster that is not there gets one clear message", () => {
  test("no kubeconfig", async () => {
    expect(await fails("get fleets")).toMatch(/^error: cannot find a cluster: .*"stadion dev".*STADION_KUBECONFIG.\n$/);
  });

  test("nothing listens; the flag beats the variable", async () => {
    const server = `https://127.0.0.1:${await freePort()}`;
    folder.write("stopped", kubeconfigFor(server));
    expect(await fails("rollout status arena --kubeconfig stopped", { env: { STADION_KUBECONFIG: "other" } })).toBe(
      `error: cannot reach the cluster at ${server}: nothing listens there. Is "stadion dev" or "stadion server" running?\n`,
    );
  });

  test("nothing listens, and the kubeconfig has other gateways", async () => {
    const port = await freePort();
    const servers = [1, 2, 3].map((last) => `https://127.0.0.${last}:${port}`);
    const { cert: ca } = await createAuthority();
    folder.write("several", formatKubeconfig({ servers, ca, user: "admin", token: "s3cret" }));
    expect(await fails("get fleets --kubeconfig several")).toMatch(
      /nothing listens there.* For another gateway, give --context stadion-1 or stadion-2.\n$/,
    );
  });

  test("a broken kubeconfig, whose token is not repeated", async () => {
    folder.write("broken", kubeconfigFor("https://127.0.0.1:1").replace("s3cret", '"s3cret'));
    expect(await fails("get fleets --kubeconfig broken")).toBe(
      "error: cannot use broken as a kubeconfig: it is not valid YAML\n",
    );
  });
});

test("chart prints the real machine", async () => {
  expect(await succeeds("chart gs")).toMatch(
    /^stateDiagram-v2\n[^]*Live_Ready --> Live_Held_Allocated : server.allocate \/ /,
  );
  expect(JSON.parse(await succeeds("chart shard --format json")).states).not.toEqual([]);
  expect(await fails("chart secret")).toMatch(/has no statechart.*fleet.*shard/);
});
