/** A world with a cloud, and the HostPool "eu" on it. */
import { explain } from "../../actors/explain/index.js";
import { fleet, World, type HostOptions, type WorldOptions } from "./world.js";
import { Cloud, hostPool, requesting } from "./world/cloud.js";

export const MINUTE = 60_000;

export async function start(spec: object = {}, hosts: HostOptions[] = [], options: WorldOptions = {}) {
  const world = await World.start({ hosts, shards: 2, ...options });
  const cloud = new Cloud(world);
  await world.apply(hostPool("eu", spec));
  const pool = (name = "eu") => world.get("HostPool", name)!;
  const facts = () => ({
    now: world.clock.now(),
    get: (kind: any, namespace: string, name: string) => world.get(kind, name, namespace) as any,
    list: (kind: any) => world.all(kind) as any,
    eventsAbout: () => [],
    outageOf: () => undefined,
  });
  return {
    world,
    cloud,
    pool,
    scale: (replicas: number, cpu: number | string = 1, pod = {}) =>
      world.apply(fleet("arena", replicas, requesting(cpu, pod))),
    stages: () =>
      pool()
        .data.machines.map(({ stage }) => stage)
        .sort(),
    reach: (state: string, withinMs = 3 * MINUTE) => world.until(() => pool().state === state, state, withinMs),
    running: (count: number, withinMs = 3 * MINUTE) =>
      world.until(() => cloud.running.length === count, `${count} machines`, withinMs),
    why: (kind: any = "HostPool", name = "eu") =>
      explain({ kind, namespace: kind === "Fleet" ? "default" : "", name }, facts())!.causes,
  };
}
