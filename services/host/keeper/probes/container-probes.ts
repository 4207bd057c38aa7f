/** A container's `startupProbe` and `livenessProbe`, as Kubernetes runs them. */
import type { Container, GameServerSpec } from "../../../../protocol/resources/index.js";
import type { Probe } from "../../../../protocol/resources/pod-probes.js";
import { ownProbe, probedPort } from "../../../../protocol/resources/probe-targets.js";
import { counted } from "../../../../protocol/words.js";
import type { Pod, PodContext, RunningContainer } from "../launcher.js";
import { execCheck, grpcCheck, httpCheck, tcpCheck, type Dial } from "./checks.js";
import { untilFails, untilPasses, type Check, type Probing, type Schedule } from "./probing.js";

export type ProbeName = "startupProbe" | "livenessProbe";

export function dialOf(pod: Pod, container: Container, spec: GameServerSpec, port?: number | string): Dial {
  return (signal) => pod.connect(probedPort(port, container, spec) ?? {}, signal);
}

function checkOf(probe: Probe, pod: Pod, container: Container, spec: GameServerSpec): Check {
  const { exec, httpGet, tcpSocket, grpc } = probe;
  const dial = dialOf(pod, container, spec, (httpGet ?? tcpSocket ?? grpc)?.port);
  if (exec) return execCheck((attempt) => pod.probe(container, exec.command ?? [], attempt));
  if (httpGet) return httpCheck(dial, httpGet);
  return grpc ? grpcCheck(dial, grpc.service) : tcpCheck(dial);
}

function scheduleOf(probe: Probe): Schedule {
  return {
    initialDelaySeconds: probe.initialDelaySeconds ?? 0,
    periodSeconds: probe.periodSeconds || 10,
    timeoutSeconds: probe.timeoutSeconds || 1,
    failureThreshold: probe.failureThreshold || 3,
  };
}

/** The probes of one run of a container. They end when it exits, or when the server is told to stop. */
export class ContainerProbes {
  private readonly ended = new AbortController();
  private readonly startedAt = performance.now();

  constructor(
    private readonly context: PodContext,
    private readonly pod: Pod,
    private readonly container: Container,
    running: RunningContainer,
  ) {
    const end = (): void => this.ended.abort();
    if (context.stopping.aborted) end();
    context.stopping.addEventListener("abort", end, { signal: this.ended.signal });
    void running.exited.then(end);
  }

  /** Resolves when the container has started up, or with what is wrong. */
  async startUp(): Promise<string | undefined> {
    const probing = this.probingOf("startupProbe");
    return probing && this.verdict("startupProbe", probing, await untilPasses(probing));
  }

  /** Resolves with what is wrong. A container that was taken over is judged only once it has passed again. */
  async watch({ wasAdopted = false } = {}): Promise<string | undefined> {
    const probing = this.probingOf("livenessProbe");
    if (!probing) return undefined;
    if (wasAdopted) await untilPasses({ ...probing, schedule: { ...probing.schedule, failureThreshold: Infinity } });
    const schedule = wasAdopted ? { ...probing.schedule, initialDelaySeconds: 0 } : probing.schedule;
    return this.verdict("livenessProbe", probing, await untilFails({ ...probing, schedule }));
  }

  private probingOf(name: ProbeName): Probing | undefined {
    const { context, pod, container } = this;
    const probe = context.isAttached ? undefined : ownProbe(container[name]);
    if (!probe) return undefined;
    const schedule = scheduleOf(probe);
    schedule.initialDelaySeconds -= (performance.now() - this.startedAt) / 1000;
    return {
      check: checkOf(probe, pod, container, context.placement.spec),
      schedule,
      signal: this.ended.signal,
      skipped: (why) => context.addNote(`the ${name} of "${container.name}" was skipped at least once: ${why}`),
    };
  }

  private verdict(name: ProbeName, { schedule }: Probing, failure: string | undefined): string | undefined {
    const times = counted(schedule.failureThreshold, "time");
    return failure && `the ${name} of "${this.container.name}" failed ${times} in a row: ${failure}`;
  }
}
