import { describe, expect, onTestFinished, test } from "vitest";
import type { Cause } from "../../protocol/explanation.js";
import { commandsOf } from "../support/cli.js";
import { fleetManifest, type Dev } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const FLEETS = "/apis/agones.dev/v1/namespaces/default/fleets";
const shell = (script: string) => ({ command: ["sh", "-c", script] });
const NO_PORTS = { ports: [], health: { disabled: true } };

/** Waits until the API gives this cause, and returns what `stadion why` then prints. */
async function whyOnce(dev: Dev, code: Cause["code"], object: string, path = `${FLEETS}/${object.split(" ")[1]}`) {
  await dev.untilCause(path, code);
  return commandsOf(dev).succeeds(`why ${object}`);
}

describe("with real processes", () => {
  const dev = useDev({ ports: 2, args: ["--memory", "1Gi"] });
  const { succeeds, fails } = commandsOf(dev);
  const run = (name: string, replicas: number, container: object, server: object = NO_PORTS) =>
    dev.apply(fleetManifest(name, replicas, { container, server }));

  test.concurrent(
    "the game exits with code 3: its last lines, the back-off, and the same once the server is gone",
    async () => {
      await run(
        "crash",
        1,
        shell(String.raw`echo loading; printf '\033[31mno map "dust"\033[0m\033]0;x\007\n' >&2; exit 3`),
      );
      await dev.untilCause(`${FLEETS}/crash`, "BackOff", /rounds/);
      const text = await succeeds("why fleet crash");
      expect(text).toMatch(/exited with code 3.*\n {2}Its last lines:\n(.*\n)? {4}\| no map "dust"\]0;x\n/);
      expect(text).toMatch(/back-off, after \d+ rounds of failures/);

      const [, server, set] = /stadion logs ((crash-\w+)-\w+)/.exec(text)!;
      expect(await succeeds(`why gss ${set}`)).toContain("exited with code 3");
      await until(
        async () => !(await dev.servers({ fleet: "crash" })).some(({ metadata }) => metadata.name === server),
        "it is gone",
      );
      expect(await succeeds(`why gs ${server}`)).toMatch(/is gone[^]*exited with code 3[^]*\| loading/);
      expect(await succeeds(`logs ${server}`)).toMatch(/^loading\nno map "dust"\]0;x\n\[stadion\] .*code 3.*\n$/);
      expect(await fails("why gs never-was")).toContain('"never-was" not found');
      await dev.api("DELETE", `${FLEETS}/crash`);
    },
  );

  test.concurrent("the game never calls Ready, and logs -f follows it to its end", async () => {
    await run("mute", 1, shell("trap 'echo bye; exit' TERM; echo hello; while :; do sleep 0.2; done"));
    const text = await whyOnce(dev, "NeverReady", "fleet mute");
    expect(text).toMatch(/1 server runs, but has not called Ready\(\)[^]*Next: .*AGONES_SDK_GRPC_PORT/);

    const following = dev.spawnCli(["logs", "-f", /stadion logs ([\w-]+)/.exec(text)![1]!]);
    await until(() => following.output() === "hello\n", "the output so far is printed");
    await dev.api("DELETE", `${FLEETS}/mute`);
    expect(await following.ended).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^hello\n[^]*bye\n\[stadion\] .*\n$/),
    });
  });

  test.concurrent("a game without the SDK fails its health check before it is ever Ready", async () => {
    const health = { initialDelaySeconds: 1, periodSeconds: 1, failureThreshold: 1 };
    await run("deaf", 1, shell("exec sleep 600"), { ports: [], health });
    expect(await whyOnce(dev, "NeverReady", "fleet deaf")).toMatch(/Health.*it never called Ready\(\)/);
    await dev.api("DELETE", `${FLEETS}/deaf`);
  });

  test.concurrent("the command does not exist", async () => {
    await run("absent", 1, { command: ["/no/such/game"] });
    expect(await whyOnce(dev, "CannotStart", "fleet absent")).toContain("/no/such/game");
    await dev.api("DELETE", `${FLEETS}/absent`);
  });

  test.concurrent("no host has a free port", async () => {
    await run("crowd", 3, shell("exec sleep 600"), { health: { disabled: true } });
    expect(await whyOnce(dev, "NoFreePort", "fleet crowd")).toMatch(
      /1 server waits for a host. 0 of 1 hosts.*no free port.*\n.*--port-range/,
    );
    const [waiting] = await dev.servers({ fleet: "crowd", state: "PortAllocation" });
    expect(await succeeds(`why gs ${waiting!.metadata.name}`)).toContain("no free port");
  });

  test.concurrent("no host has enough memory", async () => {
    await run("huge", 2, { ...shell("exec sleep 600"), resources: { requests: { memory: "2Gi" } } });
    expect(await whyOnce(dev, "NotEnoughMemory", "fleet huge")).toMatch(
      /2 servers wait.*1 with not enough memory.*\n.*requests.memory/,
    );
  });
});

describe("with simulated hosts", () => {
  const dev = useDev({ runtime: "simulated", hosts: 2 });
  const { succeeds } = commandsOf(dev);
  const AUTOSCALERS = "/apis/autoscaling.agones.dev/v1/namespaces/default/fleetautoscalers";
  const autoscale = (fleetName: string) =>
    dev.apply({
      apiVersion: "autoscaling.agones.dev/v1",
      kind: "FleetAutoscaler",
      metadata: { name: fleetName },
      spec: { fleetName, policy: { type: "Buffer", buffer: { bufferSize: 2, maxReplicas: 2 } } },
    });

  test.concurrent("no host has the label", async () => {
    const fleet = fleetManifest("far", 1);
    fleet.spec.template.spec.template.spec.nodeSelector = { region: "mars" };
    await dev.apply(fleet);
    expect(await whyOnce(dev, "NoMatchingLabel", "fleet far")).toMatch(
      /0 of 2 hosts.*2 without the label region=mars.*\n.*--label/,
    );
  });

  test.concurrent("all is well, until every server is in a match", async () => {
    await dev.apply(fleetManifest("fine", 1));
    expect(await whyOnce(dev, "AllIsWell", "fleet fine")).toBe(
      "Fleet fine is Healthy. With replicas 1, it has 1 Ready.\n\nAll is well: revision 1 takes all new matches.\n",
    );
    const { gameServerName } = await dev.allocate("fine");
    expect(await succeeds(`why gs ${gameServerName}`)).toContain("it hosts a match");
    expect(await succeeds("why fleet fine")).toMatch(/no free server[^]*stadion scale fleet fine/);
  });

  test.concurrent("the autoscaler is at its maximum", async () => {
    await dev.apply(fleetManifest("capped", 2));
    await autoscale("capped");
    await dev.allocate("capped", { waitSeconds: 30 });
    const atMaximum = /at its maximum[^]*Next: Raise maxReplicas/;
    expect(await whyOnce(dev, "AutoscalerAtMaximum", "fas capped", `${AUTOSCALERS}/capped`)).toMatch(atMaximum);
    expect(await succeeds("why fleet capped")).toMatch(atMaximum);
  });

  test.concurrent("the autoscaler has no fleet", async () => {
    await autoscale("nobody");
    expect(await whyOnce(dev, "AutoscalerFailing", "fas nobody", `${AUTOSCALERS}/nobody`)).toMatch(
      /cannot scale.*nobody[^]*fleetName/,
    );
  });
});

describe("with an agent that has stopped", () => {
  const dev = useDev({ runtime: "simulated" });

  test("a host is silent", async () => {
    await dev.apply(fleetManifest("stranded", 2));
    const [server] = await dev.untilReady("stranded", 2);
    const host = server!.status!.nodeName;
    // A dev would start one that was killed again.
    const { pid } = dev.endpoints.processes.find(({ role }) => role === "agent")!;
    process.kill(pid, "SIGSTOP");
    onTestFinished(() => void process.kill(pid, "SIGCONT"));
    const silent = new RegExp(`Host ${host} is silent.*2 Ready[^]*stadion delete host ${host}`);
    expect(await whyOnce(dev, "SilentHost", "fleet stranded")).toMatch(silent);
    expect(await commandsOf(dev).succeeds(`why host ${host}`)).toMatch(silent);
  });
});
