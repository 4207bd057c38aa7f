/** Plays a story of one fleet on the simulated world: once calmly, and once with a restart after every step. */
import { expect, test } from "vitest";
import { describeChange, fleetHistory } from "../../actors/fleet/index.js";
import type { FleetVerb } from "../../protocol/messages/index.js";
import type { RecordOf } from "../../protocol/records/index.js";
import { applyMergePatch, ROLE_LABEL } from "../../protocol/resources/index.js";
import { labelsOf } from "../../protocol/views/game-server.js";
import { fleet, World } from "./world.js";

const NAME = "arena";
/** Every step ends with this much time for its effects. */
const SETTLE_MS = 1000;

/** An analysis that takes the scenario's `answer` once, after 15 s, and one that takes it every 10 s. */
export const CHECK = { templates: [{ templateName: "check" }] };
export const WATCH = { templates: [{ templateName: "watch" }] };

/** An image's name, without its number, says how its game behaves. Any other is Ready at once. */
const GAMES: Record<string, object> = {
  slow: { readyMs: 60_000 },
  stuck: { readyMs: Infinity },
  crash: { readyMs: Infinity, crashMs: 10 },
  brief: { readyMs: 20, crashMs: 5000 },
  slowbrief: { readyMs: 20_000, crashMs: 25_000 },
  lingering: { exitMs: 5000 },
};

/** The Fleet's spec, its first image (v1), the ports of the one host, and bytes to add to each template. */
export type Setup = { replicas: number; image?: string; room?: number; padding?: number } & Record<string, unknown>;

interface Actions extends Partial<Omit<FleetVerb, "type" | "writeId">> {
  answer?: "pass" | "fail" | "unsure";
  /** A merge patch of the spec, a new image, and `restartAt` in so many seconds: together one write. */
  edit?: object;
  release?: string;
  restart?: number;
  create?: string;
  delete?: "end" | "drain" | "refuse";
  /** Deletes the set of this image, as a user can. It must have no match. */
  deleteSet?: string;
  autoscale?: object;
  allocate?: number;
  preview?: boolean;
  again?: boolean;
  /** Ends this many matches, oldest first. */
  end?: number;
  /** This many times, ends the oldest match and asks for a new one. */
  churn?: number;
  everySeconds?: number;
  wait?: number;
}

interface Expectations {
  refused?: RegExp;
  /** How many of the step's allocations got each image, or `none`. */
  gets?: Record<string, number>;
  /** By image: Allocated, Ready and starting servers, as in "3A 2R 1S". */
  sets?: Record<string, string>;
  setCount?: number;
  state?: string;
  status?: object;
  condition?: object;
  labelled?: Record<string, number>;
  history?: number[];
  runs?: string[];
  event?: string;
  /** What `describeChange` makes of the step's write. */
  explained?: object;
  /** The Fleet's record was not written in this step. */
  unwritten?: boolean;
  /** At every instant of the step. */
  readyAtLeast?: number;
  processesAtMost?: number;
  phaseNever?: string;
  /** Since the scenario began. */
  createdAtMost?: number;
}

export type Step = Actions & Expectations;

const imageIn = (spec: any): string => spec.template.spec.containers[0].image;

function expectFields(actual: any, wanted: unknown, path: string): void {
  if (wanted instanceof RegExp) expect(actual, path).toMatch(wanted);
  else if (typeof wanted !== "object" || wanted === null) expect(actual, path).toBe(wanted);
  else for (const [key, value] of Object.entries(wanted)) expectFields(actual?.[key], value, `${path}.${key}`);
}

class Story {
  private answer = "pass";
  private matches: string[] = [];
  private readonly created = new Set<string>();
  private readonly phases = new Set<string | undefined>();
  private extremes?: { ready: number; processes: number };
  private world!: World;

  constructor(private readonly setup: Setup) {}

  async begin(): Promise<void> {
    const { room = 1000, image = "v1" } = this.setup;
    this.world = await World.start({
      shards: 2,
      hosts: [{ portRanges: { default: [7000, 6999 + room] } }],
      behaviours: ({ spec }) => GAMES[imageIn(spec).replace(/\d+$/, "")] ?? { readyMs: 20 },
      observe: () => this.noteExtremes(),
      http: () => ({ status: 200, body: this.answer }),
    });
    this.world.journal.listeners.push(({ changes }) => {
      for (const { kind, name } of changes) if (kind === "GameServer") this.created.add(name);
      this.phases.add(this.fleet?.data.status.phase);
      this.noteExtremes();
    });
    const verdicts = { successCondition: 'result == "pass"', failureCondition: 'result == "fail"' };
    for (const [name, schedule] of Object.entries({ check: { initialDelay: "15s" }, watch: { interval: "10s" } })) {
      const metrics = [{ name, ...schedule, ...verdicts, provider: { web: { url: "http://127.0.0.1/verdict" } } }];
      await this.world.apply({
        apiVersion: "stadion.dev/v1alpha1",
        kind: "AnalysisTemplate",
        metadata: { name },
        spec: { metrics },
      });
    }
    await this.world.apply(this.manifest(image));
    await this.world.advance(SETTLE_MS);
  }

  async play(step: Step, restarts: boolean): Promise<void> {
    this.extremes = step.readyAtLeast || step.processesAtMost ? { ready: Infinity, processes: 0 } : undefined;
    this.phases.clear();
    this.answer = step.answer ?? this.answer;
    const before = this.fleet;
    const answer = await this.request(step);
    const refusal = answer?.error?.message;
    if (step.explained) expect(describeChange(before?.data, answer.record.data)).toMatchObject(step.explained);
    if (step.refused) expect(refusal).toMatch(step.refused);
    else expect(refusal).toBeUndefined();
    if (step.allocate) await this.allocate(step);
    this.endMatches(step.end ?? 0);
    for (let round = 0; round < (step.churn ?? 0); round++) {
      this.endMatches(1);
      await this.world.advance((step.everySeconds ?? 1) * 1000);
      await this.allocate({ allocate: 1 });
    }
    const endsAt = this.world.clock.now() + (step.wait ?? 0) * 1000 + SETTLE_MS;
    if (restarts) await this.world.restartControlPlane();
    await this.world.advance(Math.max(SETTLE_MS, endsAt - this.world.clock.now()));
    if (step.delete === "end") this.matches = [];
    this.noteExtremes();
    this.check(step);
    if (step.unwritten) expect(this.fleet.version).toBe(before.version);
  }

  private get fleet(): RecordOf<"Fleet"> {
    return this.world.get("Fleet", NAME)!;
  }

  private manifest(image: string): any {
    const { replicas, image: _first, room, padding, ...spec } = this.setup;
    const manifest = fleet(NAME, replicas, { image, spec });
    if (padding) manifest.spec.template.metadata.annotations = { padding: "x".repeat(padding) };
    return manifest;
  }

  private request(step: Step): Promise<any> | undefined {
    const { world } = this;
    const { verb, full, toRevision, now, expect, edit = {}, release, restart } = step;
    if (verb)
      return world.ask(this.fleet, {
        type: "fleet.verb",
        writeId: world.newUid(),
        verb,
        full,
        toRevision,
        now,
        expect,
      });
    if (step.delete) return world.delete("Fleet", NAME, { matches: step.delete });
    if (step.deleteSet) {
      const set = world.all("GameServerSet").find(({ data }) => imageIn(data.spec.template.spec) === step.deleteSet);
      return world.delete("GameServerSet", set!.name);
    }
    if (step.create) return world.apply(this.manifest(step.create));
    if (step.autoscale) {
      const spec = { fleetName: NAME, policy: { type: "Buffer", buffer: step.autoscale } };
      return world.apply({
        apiVersion: "autoscaling.agones.dev/v1",
        kind: "FleetAutoscaler",
        metadata: { name: NAME },
        spec,
      });
    }
    if (!step.edit && !release && restart === undefined) return undefined;
    const spec: any = applyMergePatch(JSON.parse(JSON.stringify(this.fleet.data.spec)), edit);
    if (release) spec.template = this.manifest(release).spec.template;
    if (restart !== undefined) spec.restartAt = new Date(world.clock.now() + restart * 1000).toISOString();
    return world.settle(world.sendApply({ ...this.manifest("any"), spec }));
  }

  private async allocate({ allocate = 0, preview, again, gets }: Step): Promise<void> {
    const selector = {
      matchLabels: preview ? { [ROLE_LABEL]: "preview" } : {},
      gameServerState: again ? "Allocated" : "Ready",
    };
    const got: Record<string, number> = {};
    for (let made = 0; made < allocate; made++) {
      const { gameServerName, error } = await this.world.allocate(NAME, { selectors: [selector] });
      expect(error).toBeUndefined();
      const image = gameServerName ? this.imageOf(this.world.get("GameServer", gameServerName)!) : "none";
      got[image] = (got[image] ?? 0) + 1;
      if (gameServerName && !again) this.matches.push(gameServerName);
    }
    if (gets) expect(got).toEqual(gets);
  }

  private endMatches(count: number): void {
    for (const name of this.matches.splice(0, count)) this.world.endMatch(name);
  }

  private setOf(server: RecordOf<"GameServer">): RecordOf<"GameServerSet"> {
    return this.world.get("GameServerSet", server.data.set!)!;
  }

  private imageOf(server: RecordOf<"GameServer">): string {
    return imageIn(this.setOf(server).data.spec.template.spec);
  }

  private noteExtremes(): void {
    if (!this.extremes) return;
    const ready = this.world.servers({ state: "Ready" }).length;
    const processes = this.world.hosts.get("host-0")!.runtime.running().length;
    this.extremes = {
      ready: Math.min(ready, this.extremes.ready),
      processes: Math.max(processes, this.extremes.processes),
    };
  }

  private sets(): Record<string, string> {
    const letters: Record<string, string> = { Allocated: "A", Ready: "R", Shutdown: "", Unhealthy: "", Error: "" };
    const seen: Record<string, string> = {};
    for (const server of this.world.servers()) {
      const letter = letters[server.state] ?? "S";
      if (letter) seen[this.imageOf(server)] = (seen[this.imageOf(server)] ?? "") + letter;
    }
    const counted = (all: string) =>
      [..."ARS"]
        .flatMap((letter) => (all.includes(letter) ? `${all.split(letter).length - 1}${letter}` : []))
        .join(" ");
    return Object.fromEntries(Object.entries(seen).map(([image, all]) => [image, counted(all)]));
  }

  private check(step: Step): void {
    const { world } = this;
    const allocated = world.servers({ state: "Allocated" }).map(({ name }) => name);
    expect(allocated.sort(), "the matches").toEqual(this.matches.toSorted());
    if (step.state) expect(this.fleet?.state ?? "gone").toBe(step.state);
    if (step.sets) expect(this.sets()).toEqual(step.sets);
    if (step.setCount !== undefined) expect(world.all("GameServerSet")).toHaveLength(step.setCount);
    if (step.status) expectFields(this.fleet.data.status, step.status, "status");
    if (step.condition) {
      const { type } = step.condition as { type: string };
      expectFields(
        this.fleet.data.status.conditions?.find((each) => each.type === type),
        step.condition,
        type,
      );
    }
    for (const [label, count] of Object.entries(step.labelled ?? {})) {
      const [key = "", value] = label.split("=");
      expect(
        world.servers().filter((server) => labelsOf(server, this.setOf(server))[key] === value).length,
        label,
      ).toBe(count);
    }
    if (step.history) expect(fleetHistory(this.fleet).map(({ revision }) => revision)).toEqual(step.history);
    if (step.runs) expect(world.all("AnalysisRun").map(({ data }) => data.status.phase)).toEqual(step.runs);
    if (step.event) expect(world.journal.events.map(({ reason }) => reason)).toContain(step.event);
    if (step.phaseNever) expect([...this.phases]).not.toContain(step.phaseNever);
    if (step.readyAtLeast) expect(this.extremes?.ready, "the fewest Ready").toBeGreaterThanOrEqual(step.readyAtLeast);
    if (step.processesAtMost)
      expect(this.extremes?.processes, "the most processes").toBeLessThanOrEqual(step.processesAtMost);
    expect(this.created.size, "servers created").toBeLessThanOrEqual(step.createdAtMost ?? Infinity);
  }
}

async function tell(setup: Setup, steps: Step[], restarts: boolean): Promise<void> {
  const story = new Story(setup);
  await story.begin();
  for (const [index, step] of steps.entries()) {
    await story.play(step, restarts).catch((error: Error) => {
      error.message = `step ${index + 1}, ${JSON.stringify(step)}: ${error.message}`;
      throw error;
    });
  }
}

export function scenario(title: string, setup: Setup, steps: Step[]): void {
  test(title, () => tell(setup, steps, false));
  test(`${title}, across restarts`, () => tell(setup, steps, true));
}
