import { appendFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import path from "node:path";
import { messageOf } from "../../../../protocol/errors.js";
import type { ServerView } from "../../../../protocol/messages/host-link.js";
import { stepsAfter, type Placement } from "../../../../protocol/messages/host-runtime.js";
import type { DefaultedGameServerSpec } from "../../../../protocol/resources/index.js";
import type { Clock } from "../../../lib/bus/index.js";
import type { Logger } from "../../../lib/log/index.js";
import { writePrivateFile } from "../../../lib/system/index.js";
import type { HostSettings } from "../core/runtime.js";
import type { HostFile } from "../host-file.js";
import { SimulatedRuntime } from "./simulated-runtime.js";

/** The file is written afresh once it has this many lines more than twice its servers. */
const SPARE_LINES = 10_000;

type Line =
  | { specNumber: number; spec: DefaultedGameServerSpec }
  | { specNumber: number; placement: Omit<Placement, "spec">; view: ServerView }
  | { gone: string };

export function simulatedServersFile(dataDir: string): string {
  return path.join(dataDir, "simulated.jsonl");
}

/**
 * Simulated servers that outlive their agent's process, as real ones do. Only their starts and stops are stored, which
 * keeps allocation off the disk: the shards send the present views when they see the old ones in the inventory.
 */
export class StoredSimulatedRuntime extends SimulatedRuntime {
  private readonly file: string;
  private readonly specNumbers = new Map<DefaultedGameServerSpec, number>();
  private unwritten: string[] = [];
  private lineCount = 0;
  /** True until the file has been written afresh, and after a write has failed. */
  private isStale = true;

  constructor(
    clock: Clock,
    dataDir: string,
    private readonly hostFile: HostFile,
    private readonly log: Logger,
  ) {
    super(clock);
    this.file = simulatedServersFile(dataDir);
    this.settings = hostFile.content.settings;
    if (existsSync(this.file)) this.load();
    this.write();
  }

  override keepSettings(settings: HostSettings): void {
    this.hostFile.update({ settings });
    super.keepSettings(settings);
  }

  override place(placement: Placement, view: ServerView): void {
    this.append(this.linesOf(placement, view));
    super.place(placement, view);
  }

  override stop(uid: string, graceSeconds?: number): void {
    if (this.games.has(uid)) this.append([{ gone: uid }]);
    super.stop(uid, graceSeconds);
  }

  async close({ endGames }: { endGames: boolean }): Promise<void> {
    this.write();
    if (endGames) rmSync(this.file, { force: true });
  }

  private load(): void {
    const specs = new Map<number, DefaultedGameServerSpec>();
    // What follows the last newline is a line that a kill cut short.
    for (const text of readFileSync(this.file, "utf8").split("\n").slice(0, -1)) {
      const line = JSON.parse(text) as Line;
      if ("gone" in line) this.games.delete(line.gone);
      else if ("spec" in line) specs.set(line.specNumber, line.spec);
      else {
        const spec = specs.get(line.specNumber);
        if (spec) super.place({ ...line.placement, spec }, line.view);
      }
    }
    // Each was Ready before the restart. Its first step is that same call, which no record applies twice.
    for (const game of this.games.values()) {
      game.facts = {
        phase: "running",
        steps: stepsAfter([{ number: 1, sdk: { call: "ready", allocations: 0 } }], game.view),
      };
    }
  }

  private linesOf({ spec, ...placement }: Placement, view: ServerView): Line[] {
    const known = this.specNumbers.get(spec);
    if (known !== undefined) return [{ specNumber: known, placement, view }];
    const specNumber = this.specNumbers.size;
    this.specNumbers.set(spec, specNumber);
    return [
      { specNumber, spec },
      { specNumber, placement, view },
    ];
  }

  private append(lines: Line[]): void {
    const isFirst = this.unwritten.length === 0;
    for (const line of lines) this.unwritten.push(`${JSON.stringify(line)}\n`);
    // One write for a whole batch, and still before any report of it can leave.
    if (isFirst) queueMicrotask(() => this.write());
  }

  private write(): void {
    if (this.unwritten.length === 0 && !this.isStale) return;
    this.lineCount += this.unwritten.length;
    try {
      if (this.isStale || this.lineCount > 2 * this.games.size + SPARE_LINES) this.rewrite();
      else appendFileSync(this.file, this.unwritten.join(""));
      this.isStale = false;
    } catch (error) {
      if (!this.isStale) this.log.error(`the simulated servers are not being saved: ${messageOf(error)}`);
      this.isStale = true;
    }
    this.unwritten = [];
  }

  private rewrite(): void {
    this.specNumbers.clear();
    const alive = [...this.games.values()].filter(({ facts }) => facts.phase !== "ended");
    const lines = alive.flatMap(({ placement, view }) => this.linesOf(placement, view));
    writePrivateFile(this.file, lines.map((line) => `${JSON.stringify(line)}\n`).join(""), { sync: false });
    this.lineCount = lines.length;
  }
}
