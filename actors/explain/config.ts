/** Servers read their Secrets and ConfigMaps once, as they start. This says what a later change has left behind. */
import type { Cause } from "../../protocol/explanation.js";
import type { DocumentData, RecordOf } from "../../protocol/records/index.js";
import type { PodSpec } from "../../protocol/resources/pod.js";
import { reachesGame, sourcesOf, type SourceReference } from "../../protocol/resources/pod-sources.js";
import { specOf } from "../../protocol/views/game-server.js";
import { counted } from "../../protocol/words.js";
import { digestOf, originOf } from "../fleet/config-versions.js";
import { currentOf, previousOf } from "../fleet/revisions.js";
import { groupOf } from "../game-server/states.js";
import { ageOf, command, type Facts } from "./facts.js";
import type { Server } from "./servers.js";

type ServerSet = RecordOf<"GameServerSet">;

/** A source as a new server of one set would find it. */
interface Use extends SourceReference {
  title: string;
  object?: DocumentData;
  /** The revision has values of its own, whatever becomes of the object. */
  isFixed: boolean;
  canGoStale: boolean;
  changedAt?: number;
}

function usesOf(pod: PodSpec, { namespace, pool }: Server | ServerSet, set: string | undefined, facts: Facts): Use[] {
  const fleet = pool ? facts.get("Fleet", namespace, pool) : undefined;
  return sourcesOf(pod).map((source) => {
    const object = facts.get(source.kind, namespace, source.name)?.data;
    const origin = originOf(fleet, set, source);
    const isFixed = origin.from === "revision" || origin.from === "nowhere";
    const kept =
      origin.from === "revision" ? facts.get("ConfigSnapshot", namespace, origin.snapshot.name)?.data : undefined;
    const { changedAt } = (isFixed ? kept : object) ?? {};
    return {
      ...source,
      title: `${source.kind} ${source.name}`,
      object,
      isFixed,
      canGoStale: reachesGame(pod, source),
      changedAt,
    };
  });
}

function usesOfSet(set: ServerSet, facts: Facts): Use[] {
  return usesOf(set.data.spec.template.spec.template.spec, set, set.name, facts);
}

/**
 * When the source got values that this server may lack. A server reads them at some time between its creation and its
 * start, and waits for an object that has yet to be created.
 */
function outdatedAt(
  { data: { meta, startedAt } }: Server,
  { object, isFixed, canGoStale, changedAt }: Use,
): number | undefined {
  if (startedAt === undefined || !canGoStale) return undefined;
  if (changedAt !== undefined && meta.createdAt < changedAt) return changedAt;
  return object && !isFixed && startedAt < object.meta.createdAt ? object.meta.createdAt : undefined;
}

function restartAdvice({ namespace, pool }: Server | ServerSet): string {
  if (!pool) return "Delete a free server to replace it.";
  return `${command(`rollout restart ${pool}`, namespace)} replaces the free servers. Matches keep the values that they have.`;
}

export function explainStaleServer(server: Server, facts: Facts): Cause[] {
  const { namespace, data } = server;
  const set = data.set === undefined ? undefined : facts.get("GameServerSet", namespace, data.set);
  if (!set && !data.spec) return [];
  return usesOf(specOf(server, set).template.spec, server, data.set, facts).flatMap((use) => {
    const at = outdatedAt(server, use);
    if (at === undefined) return [];
    const message = `It is older than the values of ${use.title}, which changed ${ageOf(at, facts)} ago.`;
    return { code: "ConfigStale", message, nextStep: restartAdvice(server) };
  });
}

export function explainStaleServers(set: ServerSet, servers: Server[], facts: Facts): Cause[] {
  const whose = set.data.routing ? ` of revision ${set.data.routing.revision}` : "";
  return usesOfSet(set, facts).flatMap((use) => {
    const stale = servers.filter((server) => server.state === "Ready" && outdatedAt(server, use) !== undefined);
    const at = stale[0] && outdatedAt(stale[0], use);
    if (at === undefined) return [];
    const message = `${use.title} changed ${ageOf(at, facts)} ago, and ${counted(stale.length, "Ready server")}${whose} still ${stale.length === 1 ? "has" : "have"} the old values.`;
    return { code: "ConfigStale", message, nextStep: restartAdvice(set) };
  });
}

/** The sources that keep a set from starting servers: one that is missing, or that changed and has not worked since. */
function brokenUses(set: ServerSet, servers: Server[], facts: Facts): Use[] {
  const { backOff, meta, spec } = set.data;
  const works = (server: Server): boolean => ["ready", "allocated", "reserved"].includes(groupOf(server) ?? "");
  return usesOfSet(set, facts).filter(({ object, isFixed, optional, changedAt }) => {
    if (isFixed) return false;
    if (!object) return !optional && spec.replicas > 0;
    const at = changedAt ?? object.meta.createdAt;
    if (!backOff || at <= meta.createdAt || backOff.since < at) return false;
    return backOff.afterReady || !servers.some((server) => works(server) && server.data.meta.createdAt > at);
  });
}

export function explainBrokenConfig(set: ServerSet, servers: Server[], facts: Facts): Cause[] {
  const fleet = set.pool ? facts.get("Fleet", set.namespace, set.pool)?.data : undefined;
  const earlier = fleet && previousOf(fleet)?.template?.spec.template.spec;
  const whose = set.data.routing ? ` of revision ${set.data.routing.revision}` : "";
  return brokenUses(set, servers, facts).map(({ kind, name, title, object, changedAt }) => {
    const isShared = earlier && sourcesOf(earlier).some((each) => each.kind === kind && each.name === name);
    const noUndo =
      isShared && (kind === "Secret" || !fleet.config)
        ? " Going back a revision cannot help, since that reads it too."
        : "";
    if (!object) {
      const message = `${title} does not exist, and no new server${whose} can start without it.`;
      return { code: "ConfigMissing", message, nextStep: `Create it, and servers are tried at once.${noUndo}` };
    }
    const message = `${title} changed ${ageOf(changedAt ?? object.meta.createdAt, facts)} ago, and new servers${whose} fail with its new values.`;
    return {
      code: "ConfigChanged",
      message,
      nextStep: `If that is the cause, mend it, and servers are tried at once.${noUndo}`,
    };
  });
}

export const isBrokenConfig = ({ code }: Cause): boolean => code === "ConfigChanged" || code === "ConfigMissing";

/** While the new values fail, the stale servers are the only ones that work. */
export function withoutHarmfulRestart(stale: Cause[], others: Cause[]): Cause[] {
  return others.some(isBrokenConfig) ? stale.map(({ code, message }) => ({ code, message })) : stale;
}

/** After an undo, or a deletion, the current revision runs values that the ConfigMap no longer has. */
export function explainUnreleasedConfig({ namespace, data }: RecordOf<"Fleet">, facts: Facts): Cause[] {
  const { number, config = [] } = currentOf(data);
  return config.flatMap(({ name, digest }) => {
    const object = facts.get("ConfigMap", namespace, name)?.data;
    if (digest === (object && digestOf(name, object))) return [];
    const message = `Revision ${number} has other values than ConfigMap ${name}${object ? " has now" : ", which was deleted"}.`;
    const nextStep = `Give "stadion apply" the ConfigMap with the values that you want, since the next release takes it as it is.`;
    return { code: "ConfigNotReleased", message, nextStep };
  });
}
