import type { RecordOf } from "../../../protocol/records/index.js";
import type { Resource } from "../checks/writes.js";
import { OTHER_FLEET, otherFleet } from "../fleets.js";
import type { Stage } from "../stage.js";
import type { Api } from "./api.js";

const COPIES_KEPT = 12;

/** People and programs that edit, delete and drain, all at once, and often from a copy that they read a while ago. */
export class Administrators {
  private copies: Resource[] = [];
  /** By name: a copy of a server in each match that a read has shown. */
  private readonly matches = new Map<string, RecordOf<"GameServer">>();

  constructor(
    private readonly stage: Stage,
    private readonly api: Api,
  ) {}

  /** Keeps a copy of a fleet and of a server for later writes, and drops those of what is gone. */
  read(): void {
    const { world, dice } = this.stage;
    const found = [dice.pick(world.all("Fleet")), dice.pick(world.servers())];
    this.copies = [...this.copies, ...found]
      .filter((copy) => copy && world.get(copy.kind, copy.name))
      .slice(-COPIES_KEPT);
    for (const server of world.servers({ state: "Allocated" }))
      this.matches.set(`${server.name} ${server.data.match?.id}`, server);
  }

  /** Mostly one that is over, if its server has gone on to another. */
  endMatch(): string {
    const { world, dice } = this.stage;
    const known = [...this.matches.values()].filter(({ name }) => world.get("GameServer", name));
    const followed = known.filter(
      ({ name, data }) => (world.get("GameServer", name)!.data.match?.id ?? 0) > data.match!.id,
    );
    const copy = dice.pick(followed.length > 0 && dice.chance(0.8) ? followed : known);
    if (copy) this.api.end(copy);
    return copy ? `${copy.name}'s match ${copy.data.match!.id}` : "nothing";
  }

  edit(): string {
    const { dice } = this.stage;
    const copy = dice.pick(this.copies);
    if (!copy) return "nothing";
    this.api.update(copy);
    return `${copy.kind} ${copy.name} at ${copy.version}`;
  }

  deleteServer(): string {
    const { world, dice } = this.stage;
    const copy = dice.pick(this.copies.filter(({ kind }) => kind === "GameServer"));
    if (!copy) return "nothing";
    const isConditional = dice.chance(0.6);
    // As `stadion delete --all` does when a match has begun since it counted them.
    const [held] = world.servers().filter(({ state }) => state === "Allocated");
    if (held) this.api.delete(held, { matches: "refuse" });
    this.api.delete(copy, { isConditional });
    return `${copy.name}${isConditional ? ` at ${copy.version}` : ""}`;
  }

  deleteOrCreateFleet(): string {
    const { world, callers } = this.stage;
    if (world.get("Fleet", OTHER_FLEET)) return this.deleteFleet(OTHER_FLEET);
    callers.track(world.sendApply(otherFleet()));
    return `create ${OTHER_FLEET}`;
  }

  deleteFleet(name: string): string {
    const matches = this.stage.dice.pick(["end", "drain", "refuse"] as const);
    this.api.delete(this.stage.world.get("Fleet", name)!, { matches });
    return `delete ${name}, and ${matches} for its matches`;
  }

  /** Drains or cordons a host, or opens one that is closed. */
  drain(): string {
    const { world, dice, checks } = this.stage;
    const host = dice.pick(world.all("Host"));
    if (!host) return "nothing";
    const [unschedulable, drain] = host.data.spec.unschedulable ? [false, false] : [true, dice.chance(0.8)];
    const inMs = drain ? dice.pick([undefined, undefined, 500, 4000, 24 * 3_600_000]) : undefined;
    const drainDeadline = inMs === undefined ? undefined : new Date(world.clock.now() + inMs).toISOString();
    if (drainDeadline) checks.drains.onAsked(host.name, drainDeadline);
    this.api.update(host, (spec) => Object.assign(spec, { unschedulable, drain }, drainDeadline && { drainDeadline }));
    return `${host.name} ${drain ? `drain until ${drainDeadline}` : unschedulable ? "cordon" : "uncordon"}`;
  }

  get hasOpenHost(): boolean {
    return this.stage.world.all("Host").some(({ data }) => !data.spec.unschedulable);
  }
}
