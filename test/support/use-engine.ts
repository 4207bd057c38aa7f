import { existsSync } from "node:fs";
import path from "node:path";
import { afterAll, beforeAll, vi } from "vitest";
import { DEFAULT_RELAY_IMAGE } from "../../services/host/keeper/container/configs.js";
import { packageRoot } from "../../services/lib/system/index.js";
import { startStandIn, type StandIn } from "./engine/stand-in.js";

/** Has `node` and `sh`, on a real engine and on the stand-in alike. */
export const NODE_IMAGE = DEFAULT_RELAY_IMAGE;

function folderWithModules(folder: string): string {
  return existsSync(path.join(folder, "node_modules/@google-cloud")) ? folder : folderWithModules(path.dirname(folder));
}
const source = folderWithModules(packageRoot);

/** The example game, on the official SDK, as a container of NODE_IMAGE that mounts this checkout. */
export const MOUNTED_GAME = {
  container: {
    image: NODE_IMAGE,
    command: ["node", path.join(packageRoot, "deploy/example-game/server.js")],
    volumeMounts: [{ name: "source", mountPath: source }],
  },
  volumes: [{ name: "source", hostPath: { path: source } }],
};

/** A shell script in NODE_IMAGE, with its dollar signs kept from Kubernetes' expansion. */
export const shell = (script: string) => ({
  image: NODE_IMAGE,
  command: ["sh", "-c", script.replaceAll("$", () => "$$")],
});

/** Starts the stand-in for this suite, and names it in DOCKER_HOST, which keepers inherit. */
export function useStandIn(): () => StandIn {
  let engine: StandIn;
  beforeAll(async () => {
    engine = await startStandIn();
    engine.registry.set(NODE_IMAGE, { Entrypoint: ["env"], Cmd: ["node"] });
    vi.stubEnv("DOCKER_HOST", engine.address);
  });
  afterAll(async () => {
    vi.unstubAllEnvs();
    await engine.stop();
  });
  return () => engine;
}
