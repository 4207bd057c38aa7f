import { fork, type ChildProcess } from "node:child_process";
import path from "node:path";
import { StadionError } from "../../protocol/errors.js";
import { startNatsServer } from "../lib/nats-server/index.js";
import {
  endProcess,
  identify,
  isRunning,
  packageRoot,
  readJsonFile,
  writeJsonFile,
  writePrivateFile,
  type ProcessIdentity,
} from "../lib/system/index.js";
import type { ChildReport } from "./child.js";
import type { AgentPlan, ProcessPlan, ServerPlan } from "./plan.js";

const CHILD_MAIN = path.join(packageRoot, "dist/services/dev/child.js");
const STOP_GRACE_MS = 10_000;
const LEFTOVER_GRACE_MS = 2000;

const processesFile = (data: string): string => path.join(data, "processes.json");

/** Ends what a dev that was killed left running. Keepers and games are not recorded here: they are adopted. */
export async function endLeftovers(data: string): Promise<void> {
  const recorded = readJsonFile<Record<string, ProcessIdentity>>(processesFile(data)) ?? {};
  await Promise.all(Object.values(recorded).map((identity) => endProcess(identity, LEFTOVER_GRACE_MS)));
}

function startNode(plan: AgentPlan | ServerPlan): { child: ChildProcess; ready: Promise<void> } {
  // In a process group of its own, Ctrl-C reaches dev alone, which then stops things in order.
  const child = fork(CHILD_MAIN, [plan.name], {
    stdio: ["ignore", "ignore", "pipe", "ipc"],
    detached: true,
    // An inspector's port, for one, cannot be shared.
    execArgv: [],
  });
  child.stderr?.on("data", (chunk: Buffer) => process.stderr.write(chunk));
  const ready = new Promise<void>((resolve, reject) => {
    const fail = (why: string): void => reject(new StadionError("Unavailable", `${plan.name} did not start: ${why}`));
    child.on("error", (error) => fail(error.message));
    child.once("disconnect", () => fail("it exited"));
    child.once("message", (report: ChildReport) => ("ready" in report ? resolve() : fail(report.problem)));
  });
  return { child, ready };
}

/** Dev's own processes. Each is recorded in processes.json, so that the next dev can recognise it. */
export class Children {
  private readonly identities = new Map<string, ProcessIdentity>();
  private readonly stopped = new WeakSet<ProcessIdentity>();

  constructor(
    private readonly data: string,
    private readonly natsBinary: string,
    /** Called when one exits unasked, after it had become ready. */
    private readonly exited: (plan: ProcessPlan, how: string) => void,
  ) {}

  /** Resolves once the process is ready. */
  async start(plan: ProcessPlan): Promise<void> {
    const at = (extension: string): string => path.resolve(this.data, "nats", plan.name + extension);
    if (plan.role === "nats") writePrivateFile(at(".conf"), plan.configuration);
    const { child, ready } =
      plan.role === "nats" ? startNatsServer(this.natsBinary, at(".conf"), at(".log")) : startNode(plan);
    const identity = child.pid === undefined ? undefined : identify(child.pid);
    if (identity) this.identities.set(plan.name, identity);
    try {
      writeJsonFile(processesFile(this.data), Object.fromEntries(this.identities));
    } catch (error) {
      // The next dev could not find it.
      child.kill("SIGKILL");
      await ready.catch(() => {});
      throw error;
    }
    if (plan.role !== "nats") child.send(plan);
    await ready;
    child.once("exit", (code, signal) => {
      if (identity && this.stopped.has(identity)) return;
      this.exited(plan, signal ? `was ended by ${signal}` : `exited with code ${code}`);
    });
  }

  pidOf({ name }: ProcessPlan): number | undefined {
    return this.identities.get(name)?.pid;
  }

  isRunning({ name }: ProcessPlan): boolean {
    const identity = this.identities.get(name);
    return identity !== undefined && isRunning(identity);
  }

  async stop(plans: ProcessPlan[]): Promise<void> {
    const identities = plans.flatMap(({ name }) => this.identities.get(name) ?? []);
    for (const identity of identities) this.stopped.add(identity);
    await Promise.all(identities.map((identity) => endProcess(identity, STOP_GRACE_MS)));
  }
}
