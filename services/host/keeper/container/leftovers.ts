import { existsSync } from "node:fs";
import type { ContainerInfo } from "dockerode";
import { LABELS, RELAY } from "./configs.js";
import { unlessMissing, type Engine } from "./engine.js";

export function containersLabelled({ api }: Engine, label: string, value: string): Promise<ContainerInfo[]> {
  return api.listContainers({ all: true, filters: { label: [`${label}=${value}`] } });
}

/** Also removes the anonymous volumes that its image declares. */
export async function removeContainer({ api }: Engine, id: string): Promise<void> {
  await api.getContainer(id).remove({ force: true, v: true }).catch(unlessMissing);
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
