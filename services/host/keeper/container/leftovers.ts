import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { ContainerInfo } from "dockerode";
import { LABELS, RELAY } from "./configs.js";
import { statusOf, unlessMissing, type Engine } from "./engine.js";

const RETRY_MS = 100;
/** By the status of the refusal. Docker's says that a removal is in progress, and Podman's that it met one halfway. */
const TRIES_MAX: Record<number, number> = { 409: 1200, 404: 10, 500: 10 };

/** The keeper, the agent and a user may all be removing containers at once. */
async function besideRemovals<Answer>(ask: () => Promise<Answer>): Promise<Answer> {
  for (let tries = 1; ; tries++, await sleep(RETRY_MS)) {
    try {
      return await ask();
    } catch (error) {
      if (tries >= (TRIES_MAX[statusOf(error) ?? 0] ?? 1)) throw error;
    }
  }
}

export function containersLabelled({ api }: Engine, label: string, value: string): Promise<ContainerInfo[]> {
  return besideRemovals(() => api.listContainers({ all: true, filters: { label: [`${label}=${value}`] } }));
}

/** Resolves when it has gone, whoever removed it. Also removes the anonymous volumes that its image declares. */
export async function removeContainer({ api }: Engine, id: string): Promise<void> {
  await besideRemovals(() => api.getContainer(id).remove({ force: true, v: true }).catch(unlessMissing));
}

/** Relays go last, since Podman removes no container whose network another has joined. */
export async function removeContainers(engine: Engine, containers: ContainerInfo[]): Promise<void> {
  for (const isRelay of [false, true]) {
    const some = containers.filter(({ Labels }) => (Labels[LABELS.container] === RELAY) === isRelay);
    await Promise.all(some.map(({ Id }) => removeContainer(engine, Id)));
  }
}

/**
 * Removes the containers of servers that ended while the engine was away. A server with a container that still runs is
 * left alone even if its folder is gone, since that may be a match.
 */
export async function removeLeftovers(engine: Engine, gamesFolder: string): Promise<void> {
  const all = await containersLabelled(engine, LABELS.host, gamesFolder);
  const folderOf = ({ Labels }: ContainerInfo): string => Labels[LABELS.folder] ?? "";
  const playing = all.filter(({ Labels, State }) => Labels[LABELS.container] !== RELAY && State === "running");
  const inUse = new Set(playing.map(folderOf));
  await removeContainers(
    engine,
    all.filter((each) => !inUse.has(folderOf(each)) && !existsSync(folderOf(each))),
  );
}
