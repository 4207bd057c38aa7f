/** Follows each machine from the request for it until the provider no longer has it. */
import type { PoolSurvey, SurveyedHost } from "../../protocol/messages/index.js";
import type { HostPoolData, Machine, Setback } from "../../protocol/records/index.js";
import {
  formatDuration,
  getOwn,
  POOL_LABEL,
  type HostPoolSpec,
  type Labels,
  type MachineStage,
} from "../../protocol/resources/index.js";
import { fingerprintOf } from "../fingerprint.js";

/** How long a provider's list may lag behind what it has done. */
export const LIST_LAG_MS = 60_000;
/** A provider answers a repeated request with success even if its machine has died, so asking on would never end. */
const ASKS_MAX = 3;
/** How long after a request whose answer was lost its machine may still appear. */
const LATE_MS = 5 * 60_000;
/** By then a restored record of a host that cannot be heard has stopped saying Ready. */
const CONFIRM_MS = 30_000;

/** An agent that joined just as its machine was given up has lost its connection by then, or has a Host. */
const LAST_CHANCE_MS = 8000;

export const labelsOf = (pool: string, { host }: HostPoolSpec): Labels => ({ ...host.labels, [POOL_LABEL]: pool });
export const modelOf = ({ host, provider }: HostPoolSpec): string => fingerprintOf(JSON.stringify([host, provider]));

/** The labels that each machine's host must have. One that was bought by an earlier spec keeps those that it came with. */
export function labelsDueIn(pool: string, spec: HostPoolSpec): (machine: Machine) => Labels {
  const [model, labels] = [modelOf(spec), labelsOf(pool, spec)];
  return (machine) => (machine.model === model ? labels : { [POOL_LABEL]: pool });
}

/** Whatever else a provider lists is not the pool's, and is never touched. */
export const isMachineOf = (pool: string, name: string): boolean =>
  name.startsWith(pool) && /^-[a-z0-9]{5}$/.test(name.slice(pool.length));
export const isComing = ({ stage }: Machine): boolean => stage === "Requested" || stage === "Starting";

/** It is on its way, and can be counted on. */
export const isExpected = (machine: Machine): boolean => isComing(machine) && machine.doubtedSince === undefined;

export function atStage(machine: Machine, stage: MachineStage, now: number, message?: string): Machine {
  if (machine.stage === stage) return machine;
  const removeAt = stage === "Returning" ? now + (machine.stage === "Retiring" ? 0 : LAST_CHANCE_MS) : undefined;
  return { ...machine, stage, since: now, message, removeAt };
}

function hasNotJoinedInTime({ stage, since }: Machine, spec: HostPoolSpec, now: number): boolean {
  return stage === "Starting" && now >= since + spec.joinTimeoutSeconds * 1000;
}

function wasNeverListed({ stage, wasListed, asks, askedAt = Infinity }: Machine, now: number): boolean {
  return stage === "Requested" && !wasListed && asks >= ASKS_MAX && now >= askedAt + LIST_LAG_MS;
}

/** The provider has stopped listing it. */
export const isMissing = ({ unlistedSince }: Machine, now: number): boolean =>
  unlistedSince !== undefined && now >= unlistedSince + LIST_LAG_MS;

function afterListing(machine: Machine, { listed, removed }: PoolSurvey, now: number): Machine {
  const isListed = listed.includes(machine.name);
  // One that has joined did exist, even if it died before any list showed it.
  const hasJoined = !isComing(machine) && machine.stage !== "Returning";
  const isMissed = !isListed && (machine.wasListed || hasJoined);
  return {
    ...machine,
    wasListed: isListed || isMissing(machine, now) || machine.wasListed,
    unlistedSince: isMissed ? (machine.unlistedSince ?? now) : undefined,
    isRemoved: removed.includes(machine.name) || machine.isRemoved,
  };
}

/** A machine that was asked for has come to nothing. */
export interface Disappointment {
  machine: Machine;
  cause: Setback["cause"];
  /** Follows "the machine NAME". */
  what: string;
  /** The machine's own message. */
  why: string;
}

function disappointmentOf(
  machine: Machine,
  host: SurveyedHost | undefined,
  spec: HostPoolSpec,
  now: number,
): Disappointment | undefined {
  const neverJoined = (what: string, why: string): Disappointment => ({ machine, cause: "neverJoined", what, why });
  if (!host && wasNeverListed(machine, now))
    return neverJoined("was never listed by its provider", "its provider never listed it");
  if (!isExpected(machine)) return undefined;
  if (host) {
    const what = "joined short of disk";
    return host.isShortOfDisk && host.servers === 0
      ? { machine, cause: "shortOfDisk", what, why: `it ${what}` }
      : undefined;
  }
  if (isMissing(machine, now)) return neverJoined("was gone before it joined", "its provider no longer lists it");
  if (!hasNotJoinedInTime(machine, spec, now)) return undefined;
  return neverJoined("never joined", `it did not join within ${formatDuration(spec.joinTimeoutSeconds * 1000)}`);
}

function withHost(machine: Machine, host: SurveyedHost, now: number): Machine {
  const isConfirmed = host.state === "Ready" && now >= (machine.doubtedSince ?? 0) + CONFIRM_MS;
  const known = isConfirmed ? { ...machine, doubtedSince: undefined } : machine;
  if (isComing(known)) return atStage(known, "Running", now);
  // It joined, or came back, just as it was given up.
  if (known.stage === "Returning") return atStage(known, "Retiring", now, known.message);
  const isDrained = host.state === "Ready" && host.use === "draining" && host.servers === 0;
  if (!isDrained || known.doubtedSince !== undefined) return known;
  return atStage(known, "Retiring", now, host.isClosedByOther ? "it was drained" : "it is not needed");
}

function withoutHost(machine: Machine, now: number): Machine {
  const { stage, wasListed, doubtedSince } = machine;
  if (stage === "Requested") return wasListed ? atStage(machine, "Starting", now) : machine;
  if (isMissing(machine, now)) return atStage(machine, "Returning", now, "its provider no longer lists it");
  if (doubtedSince !== undefined || stage === "Starting") return machine;
  return atStage(machine, "Returning", now, stage === "Retiring" ? machine.message : "its host was deleted");
}

/** One list without it proves little: it must also have been removed, or be long overdue. */
function canBeForgotten(machine: Machine, { listed }: PoolSurvey, now: number): boolean {
  const { name, stage, asks, askedAt = -Infinity, isRemoved, wasListed } = machine;
  if (stage !== "Returning" || listed.includes(name)) return false;
  const mayStillAppear = asks > Number(wasListed ?? false) && now < askedAt + LATE_MS;
  return !mayStillAppear && (!wasListed || isRemoved === true || isMissing(machine, now));
}

export interface Observation {
  machines: Machine[];
  /** The first of this survey. */
  disappointment?: Disappointment;
  /** Those that have just joined, and are of use. */
  arrivals: Machine[];
}

/** The machines as this survey shows them. One that the pool did not ask for is taken in, in doubt. */
export function observeMachines({ machines, spec }: HostPoolData, survey: PoolSurvey, now: number): Observation {
  const news: Omit<Observation, "machines"> = { arrivals: [] };
  const known = machines.map((each) => {
    const [machine, host] = [afterListing(each, survey, now), getOwn(survey.hosts, each.name)];
    const disappointment = disappointmentOf(machine, host, spec, now);
    news.disappointment ??= disappointment;
    if (disappointment) return atStage(machine, host ? "Retiring" : "Returning", now, disappointment.why);
    if (host && isComing(machine)) news.arrivals.push(machine);
    return host ? withHost(machine, host, now) : withoutHost(machine, now);
  });
  const names = new Set(machines.map(({ name }) => name));
  const strangers = [...new Set(survey.listed)]
    .filter((name) => !names.has(name))
    .map((name): Machine => ({ name, stage: "Starting", since: now, asks: 0, wasListed: true, doubtedSince: now }));
  // A name is forgotten in a later round than it is given up, so that a gateway has revoked its credentials.
  const wasReturning = (index: number): boolean => machines[index]?.stage === "Returning";
  const kept = known.filter((machine, index) => !(wasReturning(index) && canBeForgotten(machine, survey, now)));
  return { ...news, machines: [...kept, ...strangers] };
}

/** A host that reports, and that the provider has long not listed, shows that its list is wrong. */
export function contradictionIn(machines: Machine[], { hosts }: PoolSurvey, now: number): string | undefined {
  const isOverdue = (machine: Machine): boolean =>
    machine.wasListed ? isMissing(machine, now) : now >= machine.since + LIST_LAG_MS;
  const heard = machines.find((machine) => getOwn(hosts, machine.name)?.state === "Ready" && isOverdue(machine));
  return heard && `its list lacks ${heard.name}, whose host reports`;
}
