import { isMachineOf, labelsOf } from "../../../actors/host-pool/machines.js";
import { surveyCluster } from "../../../actors/host-pool/survey.js";
import type { Records } from "../../../actors/owners.js";
import { messageOf } from "../../../protocol/errors.js";
import type { MachineAsked, PoolErrand, PoolSurvey, PoolSurveyed } from "../../../protocol/messages/index.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { POOL_HOSTS_MAX } from "../../../protocol/resources/index.js";
import type { Logger } from "../../lib/log/index.js";
import { joinTokenFor, revokeSpent, type CredentialParts } from "./credentials.js";
import { ProviderRefusal, type MachineOrder, type Provider } from "./provider.js";

type Pool = RecordOf<"HostPool">;

export interface ErrandParts extends CredentialParts {
  model: Records & { sync(): Promise<unknown> };
  log: Logger;
  /** Throws if the pool names something that is missing. */
  providerOf(pool: Pool): Provider | Promise<Provider>;
}

const CALLS_AT_ONCE = 5;
const LISTED_MAX = 2 * POOL_HOSTS_MAX;
/** By then the pool has asked again. */
const REPORT_MS = 4000;

async function inTurns(names: string[], work: (name: string) => Promise<void>): Promise<void> {
  for (let from = 0; from < names.length; from += CALLS_AT_ONCE)
    await Promise.all(names.slice(from, from + CALLS_AT_ONCE).map(work));
}

function orderOf({ name: pool, data: { spec } }: Pool, name: string, joinToken: string | undefined): MachineOrder {
  const host = { ...spec.host, labels: labelsOf(pool, spec) };
  const environment = {
    STADION_NAME: name,
    ...(joinToken && { STADION_JOIN: joinToken }),
    STADION_LABEL: Object.entries(host.labels)
      .map((label) => label.join("="))
      .join(","),
    STADION_CPU: String(host.cpu).trim(),
    STADION_MEMORY: String(host.memory).trim(),
  };
  return { name, host, environment };
}

/**
 * Does a HostPool's outside work. It stores nothing and decides nothing: each step is checked against the pool's
 * committed record, and may be repeated, so any gateway may take an errand and may stop in the middle of it.
 */
export class Errands {
  /** The pools that are being surveyed, each with the errand that has come meanwhile, if one has. */
  private readonly surveying = new Map<string, PoolErrand | undefined>();

  constructor(private readonly parts: ErrandParts) {}

  /** Never rejects. */
  async run(errand: PoolErrand): Promise<void> {
    const { pool, create } = errand;
    try {
      await inTurns(create, (machine) => this.create(pool, machine));
      await this.surveyInTurn(errand);
    } catch (error) {
      this.parts.log.debug({ err: error, pool }, "left a HostPool's errand undone");
    }
  }

  private async read(name: string): Promise<Pool | undefined> {
    await this.parts.model.sync();
    return this.parts.model.get("HostPool", "", name);
  }

  private async tell({ name }: Pool, message: MachineAsked | PoolSurveyed): Promise<void> {
    await this.parts.actors.ask({ kind: "HostPool", namespace: "", name }, message, { timeoutMs: REPORT_MS });
  }

  private async create(poolName: string, name: string): Promise<void> {
    const pool = await this.read(poolName);
    const machine = pool?.data.machines.find((each) => each.name === name);
    if (!pool || machine?.stage !== "Requested") return;
    let result: MachineAsked["result"] = { outcome: "accepted" };
    try {
      const provider = await this.parts.providerOf(pool);
      await provider.create(orderOf(pool, name, await joinTokenFor(pool, name, this.parts)));
    } catch (error) {
      result = { outcome: error instanceof ProviderRefusal ? "refused" : "unknown", problem: messageOf(error) };
    }
    await this.tell(pool, { type: "hostPool.asked", machine: name, ask: machine.asks, result });
  }

  /** A slow provider gets one list at a time from each gateway. */
  private async surveyInTurn(errand: PoolErrand): Promise<void> {
    const { pool } = errand;
    if (this.surveying.has(pool)) return void this.surveying.set(pool, errand);
    try {
      for (let next: PoolErrand | undefined = errand; next; next = this.surveying.get(pool)) {
        this.surveying.set(pool, undefined);
        await this.survey(next);
      }
    } finally {
      this.surveying.delete(pool);
    }
  }

  private async survey({ pool: name, remove }: PoolErrand): Promise<void> {
    const before = await this.read(name);
    if (!before) return;
    const { round } = before.data;
    const found = await this.consultProvider(before, remove).catch((error: unknown) => ({ problem: messageOf(error) }));
    const pool = await this.read(name);
    if (pool?.data.round !== round) return;
    const result = "problem" in found ? found : { ...found, ...surveyCluster(pool, this.parts.model) };
    await this.tell(pool, { type: "hostPool.surveyed", round, result });
  }

  private async consultProvider(pool: Pool, remove: string[]): Promise<Omit<PoolSurvey, "hosts" | "demand">> {
    await revokeSpent(pool, this.parts);
    const provider = await this.parts.providerOf(pool);
    const listed = (await provider.list()).filter((name) => isMachineOf(pool.name, name));
    if (listed.length > LISTED_MAX)
      throw new Error(`it lists ${listed.length} machines, and a pool follows at most ${LISTED_MAX}`);
    const outcome: Pick<PoolSurvey, "removed" | "removalProblem"> = { removed: [] };
    // A machine that was asked for may exist although no list has shown it.
    const unseen = pool.data.machines.filter(({ asks, wasListed, isRemoved }) => asks > 0 && !wasListed && !isRemoved);
    const due = remove.filter((name) => listed.includes(name) || unseen.some((each) => each.name === name));
    await inTurns(due, async (name) => {
      try {
        if (await this.remove(pool.name, name, provider)) outcome.removed.push(name);
      } catch (error) {
        if (listed.includes(name)) outcome.removalProblem = messageOf(error);
      }
    });
    return { listed, ...outcome };
  }

  /** The last guard: a machine whose Host exists may hold a match. */
  private async remove(poolName: string, name: string, provider: Provider): Promise<boolean> {
    const machine = (await this.read(poolName))?.data.machines.find((each) => each.name === name);
    if (machine?.stage !== "Returning" || this.parts.model.get("Host", "", name)) return false;
    await provider.remove(name);
    return true;
  }
}
