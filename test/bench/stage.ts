/** A real `stadion dev` with simulated hosts, driven only through its API and its allocation routes. */
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fleetManifest, startDev, type DevOptions } from "../support/dev.js";
import { until } from "../support/wait.js";
import type { Floors } from "./floors.js";
import { secondsTaken } from "./load.js";
import { cpuSeconds, residentBytes, sum } from "./processes.js";
import type { Report } from "./report.js";
import { watch } from "./watch.js";

export interface Settings {
  repeats: number;
  servers: number;
  large: number;
  callers: number;
  hosts: number;
  rate: number;
  flood: number;
  many: number;
  churn: number;
  settle: number;
  games: number;
  seconds: number;
  ids: number;
  records: number;
}

export interface Bench extends Settings {
  floors: Floors;
  report: Report;
  repeat(once: () => Promise<void>): Promise<void>;
}

export type Stage = Awaited<ReturnType<typeof openStage>>;

const FLEETS = "/apis/agones.dev/v1/namespaces/default/fleets";
const PATIENCE_MS = 20 * 60_000;
const IDLE_SECONDS = 3;

export function benchFleet(name: string, replicas: number, { image = "game:1", server = {}, labels = {} } = {}): any {
  const fleet = fleetManifest(name, replicas, { container: { image }, server });
  fleet.spec.template.metadata = { labels };
  return fleet;
}

async function openStage(options: DevOptions) {
  const dev = await startDev({ runtime: "simulated", ports: 50_000, ...options });
  const pids = () => [...new Set([dev.endpoints.pid, ...dev.endpoints.processes.map(({ pid }) => pid)])];

  /** Applies the fleets, and gives the seconds until all their servers are Ready and of that template. */
  async function bringUp(...fleets: any[]): Promise<number> {
    const events = await watch(dev.kubeconfig, `${FLEETS}?watch=true`);
    const stalled = setTimeout(() => events.destroy(), PATIENCE_MS);
    const lines = createInterface({ input: events })[Symbol.asyncIterator]();
    const wanted = new Map<string, number>();
    try {
      return await secondsTaken(async () => {
        for (let from = 0; from < fleets.length; from += 16) {
          const applied = await Promise.all(fleets.slice(from, from + 16).map(dev.apply));
          for (const { metadata } of applied) wanted.set(metadata.name, metadata.generation);
        }
        for await (const line of lines) {
          const { metadata, spec, status = {} } = JSON.parse(line).object;
          const isFull = status.replicas === spec?.replicas && status.updatedReadyReplicas === spec?.replicas;
          if (isFull && status.observedGeneration === wanted.get(metadata?.name)) wanted.delete(metadata.name);
          if (wanted.size === 0) return;
        }
        throw new Error(`fleets ${[...wanted.keys()].slice(0, 5)} never became Ready:\n${dev.log().slice(-2000)}`);
      });
    } finally {
      clearTimeout(stalled);
      events.destroy();
    }
  }

  async function remove(fleets: any[]): Promise<void> {
    const paths = fleets.map(({ metadata }) => `${FLEETS}/${metadata.name}`);
    for (const path of paths) await dev.api("DELETE", path);
    for (const path of paths) {
      const isGone = async () => (await dev.api("GET", path)).status === 404;
      await until(isGone, `${path} is gone`, { timeoutMs: PATIENCE_MS, everyMs: 200 });
    }
  }

  return {
    dev,
    nats: await dev.connect(),
    bringUp,
    remove,
    /** Allocation uses servers up, so each measurement has fleets of its own. */
    async withFleets<Result>(fleets: any[], measure: (readySeconds: number) => Promise<Result>): Promise<Result> {
      const result = await measure(await bringUp(...fleets));
      await remove(fleets);
      return result;
    },
    /** Of every process: servers, NATS, and the agents with their simulated games. */
    residentBytes: () => sum(pids().map(residentBytes)),
    async idleCpuPercent(): Promise<number> {
      const used = () => sum(pids().map(cpuSeconds));
      const before = used();
      await sleep(IDLE_SECONDS * 1000);
      return (100 * (used() - before)) / IDLE_SECONDS;
    },
  };
}

export async function onStage(options: DevOptions, run: (stage: Stage) => Promise<void>): Promise<void> {
  const stage = await openStage(options);
  try {
    await run(stage);
  } finally {
    await stage.dev.stop();
  }
}
