import { existsSync, realpathSync } from "node:fs";
import path from "node:path";
import { afterAll, beforeAll, describe, vi } from "vitest";
import { DEFAULT_RELAY_IMAGE } from "../../services/host/keeper/container/configs.js";
import { packageRoot } from "../../services/lib/system/index.js";
import { hasContainerEngine } from "./container-engine.js";
import { layerWith, type Blob } from "./engine/images.js";
import { lackFor, startEngine, type EngineName, type OwnEngine } from "./engine/own-engine.js";

/** Has `node` and `sh`, whether it was pulled or made from this machine's programs. */
export const NODE_IMAGE = DEFAULT_RELAY_IMAGE;

function modulesAbove(folder: string): string {
  const modules = path.join(folder, "node_modules");
  return existsSync(path.join(modules, "@google-cloud")) ? realpathSync(modules) : modulesAbove(path.dirname(folder));
}
const mounted = Object.entries({ source: packageRoot, modules: modulesAbove(packageRoot) });

/** The example game, on the official SDK, as a container of NODE_IMAGE that mounts this checkout. */
export const MOUNTED_GAME = {
  container: {
    image: NODE_IMAGE,
    command: ["node", path.join(packageRoot, "deploy/example-game/server.js")],
    volumeMounts: mounted.map(([name, mountPath]) => ({ name, mountPath })),
  },
  volumes: mounted.map(([name, folder]) => ({ name, hostPath: { path: folder } })),
};

/** A shell script in NODE_IMAGE, with its dollar signs kept from Kubernetes' expansion. */
export const shell = (script: string) => ({
  image: NODE_IMAGE,
  command: ["sh", "-c", script.replaceAll("$", () => "$$")],
});

// Asked before any test sets DOCKER_HOST.
const machineHasEngine = await hasContainerEngine();
const BOTH: EngineName[] = ["Docker", "Podman"];
/** For tests of what engines do alike, to save time. With EVERY_ENGINE=1 they run on both. */
export const ONE_ENGINE: EngineName[] = process.env.EVERY_ENGINE ? BOTH : ["Docker"];
let nodeLayer: Blob | undefined;

/**
 * Declares the tests once for each engine, which is started for them with NODE_IMAGE and named in DOCKER_HOST. They run
 * in its network: a connection that was made earlier goes on working, but a new one reaches only what they start.
 */
export function onOwnEngines(tests: (engine: () => OwnEngine, name: EngineName) => void, names = BOTH): void {
  for (const name of names) {
    const lack = lackFor(name);
    describe.skipIf(lack)(`on ${name}${lack ? ` (needs ${lack})` : ""}`, () => {
      let engine: OwnEngine | undefined;
      beforeAll(async () => {
        engine = await startEngine(name);
        vi.stubEnv("DOCKER_HOST", engine.address);
        await engine.load(NODE_IMAGE, (nodeLayer ??= layerWith(process.execPath)), {
          Entrypoint: ["env"],
          Cmd: ["node"],
        });
      });
      afterAll(async () => {
        vi.unstubAllEnvs();
        await engine?.stop();
      });
      tests(() => engine!, name);
    });
  }
}

/** For tests that any engine will do for. A machine that has an engine of its own runs them on that. */
export function onEngines(tests: () => void, names = BOTH): void {
  if (machineHasEngine) describe.skipIf(process.platform !== "linux")("on this machine's engine (needs Linux)", tests);
  else onOwnEngines(tests, names);
}
