/** What may befall a cluster that is at rest. Each must leave every match as it was, and each process one record. */
import { isDeepStrictEqual } from "node:util";
import { decode, encode } from "../../protocol/codec.js";
import { matchName } from "../../protocol/match-names.js";
import { subjects } from "../../protocol/subjects.js";
import { spoilReport } from "../support/world/reports.js";
import { FLEET, LOST_MS } from "./fleets.js";
import { ensure } from "./promises.js";
import type { Stage } from "./stage.js";
import type { Users } from "./users/index.js";

export const SECOND_AGENTS_ADDRESS = "127.0.0.2";

/** Takes a backup. The result restores it, and starts the supervisors again. */
export function backUp({ world, checks }: Stage): () => Promise<void> {
  const [restore, forgetRequests] = [world.journal.backUp(), checks.matches.backUp()];
  return async () => {
    const supervisors = [...world.supervisors.keys()];
    for (const name of supervisors) world.killSupervisor(name);
    // Appends that are on their way belong to the old journal.
    await world.advance(100);
    restore();
    forgetRequests();
    for (const name of supervisors) world.startSupervisor(name);
  };
}

export class Mishaps {
  constructor(
    private readonly stage: Stage,
    private readonly users: Users,
    private readonly ending: Record<"awaitAnswers" | "comeToRest", () => Promise<void>>,
  ) {}

  /** From a copy of a host's credential, or of its whole folder. */
  async secondAgent(): Promise<void> {
    const { world, dice, checks } = this.stage;
    const { name, machine } = dice.pick([...world.hosts.values()]);
    const copy = world.newMachine();
    if (dice.chance(0.5)) copy.content = machine.content;
    const { process } = world.startAgent(name, { address: SECOND_AGENTS_ADDRESS }, { machine: copy });
    await world.advance(8000);
    process.isDead = true;
    ensure(copy.refusal && !machine.refusal, "no-leak", `a second agent called ${name} was not refused`);
    checks.servers.checkAtRest();
  }

  /** Matches begin and fill after a backup, which is then restored. */
  async restore(): Promise<void> {
    const { world, dice, checks } = this.stage;
    const restore = backUp(this.stage);
    for (let request = dice.int(1, 4); request > 0; request--) this.users.matchmakers.join(FLEET);
    await this.ending.awaitAnswers();
    await world.advance(3000);
    const before = this.matches();
    await restore();
    await this.ending.awaitAnswers();
    await world.advance(5000);
    const after = this.matches();
    const seen = `a restore turned the matches ${JSON.stringify(before)} into ${JSON.stringify(after)}`;
    ensure(isDeepStrictEqual(before, after), "acked-is-kept", seen);
    await this.ending.comeToRest();
    checks.servers.checkAtRest();
  }

  /** The end of a server's last match arrives during its next. */
  async lateEnd(): Promise<void> {
    const { world, dice } = this.stage;
    const server = dice.pick(world.servers({ state: "Allocated" }));
    if (!server) return;
    const { id } = server.data.match!;
    await world.ask(server, { type: "match.end", writeId: world.newUid(), matchId: id - 1 });
    const isRunning = world.get("GameServer", server.name)?.data.match?.id === id;
    ensure(isRunning, "match-is-safe", `the end of an earlier match ended ${matchName(server.name, id)}`);
  }

  /** One server's entry cannot be read while every host says what it runs. */
  async invalidEntry(): Promise<void> {
    const { world, dice } = this.stage;
    const server = dice.pick(world.servers());
    if (!server) return;
    const { intercept } = world.network;
    world.network.intercept = (message) => {
      if (!message.subject.startsWith(subjects.fromHost(server.data.host!, "reports"))) return intercept?.(message);
      const body = decode(message.data) as any;
      spoilReport(body, server.data.meta.uid, { ports: "many" });
      message.data = encode(body);
    };
    await world.restartControlPlane();
    await world.advance(4000);
    world.network.intercept = intercept;
    const note = world.get("GameServer", server.name)?.data.hostNote;
    ensure(note?.includes("ports"), "says-why", `the report of ${server.name} is invalid, and its record says ${note}`);
  }

  /** A match is recorded as lost with its host, and corrected when that returns with news of it. */
  async lostHost(): Promise<void> {
    const { world, dice, checks } = this.stage;
    const server = dice.pick(world.servers({ state: "Allocated" }));
    if (!server || dice.chance(0.7)) return;
    const { host = "", match, meta } = server.data;
    const name = matchName(server.name, match!.id);
    const expectOutcome = (wanted: string): void => {
      const outcome = checks.matches.outcomeOf(name);
      ensure(outcome === wanted || checks.matches.hasGap, "match-is-recorded", `${name} is ${outcome}, not ${wanted}`);
    };
    checks.matches.allow(host, "HostLost");
    world.killAgent(host);
    await world.advance(LOST_MS + 5000);
    expectOutcome("HostLost");
    checks.servers.allowEnd(server.name);
    world.runtimeOf(server).exit(meta.uid, 3);
    world.startHost(host);
    await world.advance(5000);
    expectOutcome("Crashed");
    await this.ending.comeToRest();
  }

  private matches(): object {
    const allocated = this.stage.world.servers({ state: "Allocated" });
    return Object.fromEntries(allocated.map(({ name, data }) => [name, [data.match?.id, data.counters, data.lists]]));
  }
}
