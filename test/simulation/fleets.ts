/** The fleets, builds and checks that a run draws from. */
import type { FleetData } from "../../protocol/records/index.js";
import type { Behaviour } from "../../services/host/agent/index.js";
import { fleet } from "../support/world.js";
import type { Dice } from "./dice.js";

export const STRATEGIES = ["RollingUpdate", "Recreate", "BlueGreen", "Canary"] as const;
export type Strategy = (typeof STRATEGIES)[number];

export const FLEET = "arena";
export const OTHER_FLEET = "lobby";

/** Far below the default, so that a flood is cheap to simulate. */
export const QUEUED_MAX = 256;

/** Far below the default too, and longer than any fault of a story. */
export const LOST_MS = 90_000;

/** Every request takes one room, and adds its name to the guests. */
export const ROOMS = 2;
export const SERVER = { counters: { rooms: { capacity: ROOMS } }, lists: { guests: { capacity: 1000 } } };
export const NO_SDK = {
  probe: { query: { type: "quake3" }, endWhenEmptySeconds: 3 },
  onAllocate: { command: ["./load"], timeoutSeconds: 3 },
  health: { periodSeconds: 1 },
};
export const BUFFER = { bufferSize: 2, maxReplicas: 8 };

/** `unsound` starts well, and fails its analysis. */
export const BUILDS: Record<string, Behaviour> = {
  "good:1": {},
  "good:2": { readyMs: 400, exitMs: 300 },
  "good:3": { startMs: 800, exitMs: 1500 },
  "unsound:1": {},
  "crashes:1": { readyMs: Infinity, crashMs: 200 },
  "hangs:1": { readyMs: Infinity },
  "final:1": { readyMs: 100 },
};

export const neverReady = (image: string): boolean => BUILDS[image]!.readyMs === Infinity;
export const imageOf = (template: any): string => template.spec.template.spec.containers[0].image;

export const currentOf = (data: FleetData) => data.revisions.at(-1)!;
export const gatesOf = ({ spec }: FleetData): any => spec.strategy.blueGreen ?? spec.strategy.canary;

export const ANALYSIS_TEMPLATE = {
  apiVersion: "stadion.dev/v1alpha1",
  kind: "AnalysisTemplate",
  metadata: { name: "check" },
  spec: {
    metrics: [
      {
        name: "smoke",
        interval: "1s",
        count: 2,
        successCondition: "result == true",
        provider: { web: { url: "http://checks.test/{{args.revision}}", jsonPath: "{$.ok}" } },
      },
    ],
  },
};

function strategyOf(type: Strategy, dice: Dice): object {
  const maybe = <Value>(value: Value): Value | undefined => (dice.chance(0.5) ? value : undefined);
  const analysis = { templates: [{ templateName: "check" }] };
  const delays = { scaleDownDelaySeconds: dice.pick([0, 2, 6]), abortScaleDownDelaySeconds: dice.pick([1, 4]) };
  switch (type) {
    case "RollingUpdate":
      return { type, rollingUpdate: { maxSurge: dice.pick([1, 3, "25%"]), maxUnavailable: dice.pick([1, 2, "50%"]) } };
    case "Recreate":
      return { type, recreate: { strict: dice.chance(0.5) } };
    case "BlueGreen": {
      const gates = { prePromotionAnalysis: maybe(analysis), postPromotionAnalysis: maybe(analysis) };
      const pause = { autoPromotionEnabled: dice.chance(0.5), autoPromotionSeconds: maybe(2) };
      return { type, blueGreen: { previewReplicaCount: maybe(dice.int(1, 2)), ...pause, ...gates, ...delays } };
    }
    case "Canary": {
      const rest = [{ pause: { duration: 2 } }, { setWeight: 50 }, { analysis }, { pause: {} }];
      const steps = [{ setWeight: dice.pick([10, 25, 34]) }, ...rest.filter(() => dice.chance(0.6))];
      return { type, canary: { steps, dynamicStableScale: dice.chance(0.3), ...delays } };
    }
  }
}

export const CONFIG_MAP = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "maps" }, data: { map: "a" } };

export function drawFleet(type: Strategy, dice: Dice): any {
  const spec = {
    strategy: strategyOf(type, dice),
    scheduling: dice.pick(["Packed", "Distributed"]),
    revisionHistoryLimit: dice.pick([1, 10]),
    rollbackWindow: type === "BlueGreen" && dice.chance(0.3) ? { revisions: 1 } : undefined,
    releaseOnConfigChange: dice.chance(0.5) || undefined,
  };
  const pod = { volumes: [{ name: "maps", configMap: { name: "maps" } }] };
  return fleet(FLEET, dice.int(2, 6), { image: "good:1", spec, pod, server: SERVER });
}

export function otherFleet(): any {
  return fleet(OTHER_FLEET, 2, { image: "good:1", server: SERVER });
}

export function autoscaler(name: string): any {
  const spec = { fleetName: name, policy: { type: "Buffer", buffer: BUFFER } };
  return { apiVersion: "autoscaling.agones.dev/v1", kind: "FleetAutoscaler", metadata: { name }, spec };
}

/** The delay between a far host and NATS, each way. */
export const OCEAN_MS = 150;
