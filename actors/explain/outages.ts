/** Whether the actors behind an object are at work. If they are not, its record may be out of date. */
import { poolAddress, type Address } from "../../protocol/addresses.js";
import type { Cause } from "../../protocol/explanation.js";
import { command, sentence, type ExplainedKind, type Facts } from "./facts.js";

/** The object's own actor, and those that give it its servers. A gateway asks each whether it runs. */
export function actorsBehind({ kind, namespace, name }: Address<ExplainedKind>, facts: Pick<Facts, "get">): Address[] {
  const record = facts.get(kind, namespace, name);
  if (!record || kind === "GameServerAllocationPolicy") return [];
  if (kind === "Host" || kind === "HostPool") return [record];
  if (kind !== "FleetAutoscaler") return [record, poolAddress(namespace, kind === "Fleet" ? name : record.pool)];
  const fleet = facts.get("Fleet", namespace, facts.get(kind, namespace, name)?.data.spec.fleetName ?? "");
  return fleet ? [record, fleet] : [record];
}

const describe = ({ kind, name }: Address): string =>
  kind === "Pool" ? `the servers of ${name || "no fleet"}` : `${kind} ${name}`;

/** One cause for each shard that does not answer, and for each actor that is set aside. */
export function explainOutages(actors: Address[], facts: Facts): Cause[] {
  const byShard = new Map<number, Cause>();
  const setAside: Cause[] = [];
  for (const actor of actors) {
    const outage = facts.outageOf(actor);
    if (outage?.isSetAside) {
      const nextStep = "This is a fault of Stadion's. Its supervisor's log has the error: please report it.";
      setAside.push({
        code: "SetAside",
        message: sentence(`${actor.kind} ${actor.name} does not work: ${outage.problem}`),
        nextStep,
      });
    } else if (outage && !byShard.has(outage.shard)) {
      const { shard, owner, problem } = outage;
      byShard.set(shard, {
        code: "NotServed",
        message: `Shard ${shard}, which runs ${describe(actor)}, is not at work: ${problem}. What is shown is as it was last stored.`,
        nextStep: `Check that the supervisors run and reach NATS${owner ? `; ${owner} had this shard last` : ""}. ${command("get shards")} shows which are served.`,
      });
    }
  }
  return [...byShard.values(), ...setAside];
}
