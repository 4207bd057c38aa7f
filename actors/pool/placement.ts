/** Picks hosts for servers. The host has the last word: it accepts or refuses. */
import type { Room } from "../../protocol/messages/index.js";
import type { Reason } from "../../protocol/records/index.js";
import {
  getOwn,
  resourceRequests,
  storageRequestBytes,
  tcpTwinIndex,
  type DefaultedGameServerSpec,
} from "../../protocol/resources/index.js";
import { hostMismatch, hostPreference } from "../../protocol/resources/host-matching.js";
import { refusalOfFields } from "../../protocol/resources/pod-verdicts.js";
import type { HostOffer } from "../env.js";
import type { Avoidance } from "./inventory/avoided-hosts.js";

export type Need = Required<Room>;

const needs = new WeakMap<DefaultedGameServerSpec, Need>();

/** What one server takes of its host. */
export function needOf(spec: DefaultedGameServerSpec): Need {
  let need = needs.get(spec);
  if (need) return need;
  const ports = new Map<string, number>();
  spec.ports.forEach(({ portPolicy, range }, index) => {
    const isDrawn = portPolicy === "Dynamic" || portPolicy === "Passthrough";
    if (isDrawn && tcpTwinIndex(spec.ports, index) < 0) ports.set(range, (ports.get(range) ?? 0) + 1);
  });
  const pod = spec.template.spec;
  need = { ports: Object.fromEntries(ports), ...resourceRequests(pod), storageBytes: storageRequestBytes(pod) };
  needs.set(spec, need);
  return need;
}

/** Changes `room` in place. */
export function takeRoom(room: Room, need: Need, servers = 1): void {
  for (const [range, count] of Object.entries(need.ports)) {
    const free = getOwn(room.ports, range);
    if (free !== undefined) room.ports[range] = free - count * servers;
  }
  if (room.cpuMillis !== undefined) room.cpuMillis -= need.cpuMillis * servers;
  if (room.memoryBytes !== undefined) room.memoryBytes -= need.memoryBytes * servers;
  if (room.storageBytes !== undefined) room.storageBytes -= need.storageBytes * servers;
}

export interface PlacementQuestion {
  spec: DefaultedGameServerSpec;
  /** Its game is run by hand, so no field of its template is refused. */
  isAttached?: boolean;
  /** A host may offer a claim to one namespace only. */
  namespace?: string;
  count: number;
  /** Their room is taken as servers are placed. */
  offers: HostOffer[];
  /** How many servers of the same set each host has. */
  siblingsOn(host: string): number;
  avoided?: ReadonlyMap<string, Avoidance>;
}

export interface Placement {
  hosts: string[];
  /** Why the rest have no host. */
  waiting?: Reason;
}

const refusing = ({ code, message }: Reason): Reason => ({ code, message: `refusing it (${message})` });

export type Newcomer = Pick<PlacementQuestion, "spec" | "isAttached" | "namespace" | "avoided">;

export function obstacleAt(offer: HostOffer, siblings: number, question: Newcomer): Reason | undefined {
  const { spec, isAttached, avoided } = question;
  const mismatch = hostMismatch(spec.template.spec, offer);
  if (mismatch) return { code: "NoMatchingLabel", message: mismatch };
  const unsupported = isAttached ? undefined : refusalOfFields(spec, offer.abilities, question.namespace);
  if (offer.isOfEarlierRelease && spec.template.spec.volumes?.some((volume) => volume.persistentVolumeClaim))
    return { code: "FieldRefused", message: "of an earlier release, which offers no claim" };
  if (offer.isOfEarlierRelease && spec.artifact && (!spec.artifact.url || spec.artifact.secretRef))
    return { code: "FieldRefused", message: "of an earlier release, which fetches no pushed or private build" };
  if (offer.isOfEarlierRelease && spec.collect)
    return { code: "FieldRefused", message: "of an earlier release, which collects no files" };
  if (offer.isOfEarlierRelease && (spec.probe || spec.onAllocate))
    return { code: "FieldRefused", message: "of an earlier release, which runs no spec.probe or spec.onAllocate" };
  if (unsupported) return refusing(unsupported);
  if (offer.closed === "silent") return { code: "HostsSilent", message: "silent" };
  if (offer.closed === "shortOfDisk") return { code: "NotEnoughDisk", message: "short of disk" };
  if (offer.closed) return { code: "HostsCordoned", message: "cordoned" };
  const need = needOf(spec);
  for (const [range, count] of Object.entries(need.ports)) {
    const free = getOwn(offer.free.ports, range);
    if (free === undefined) return { code: "NoPortRange", message: `without a port range named "${range}"` };
    if (free < count) return { code: "NoFreePort", message: "with no free port" };
  }
  const fixed = siblings > 0 ? spec.ports.find((port) => port.portPolicy === "Static") : undefined;
  if (fixed) return { code: "NoFreePort", message: `with no free port ${fixed.hostPort}, which is Static` };
  if ((offer.free.memoryBytes ?? Infinity) < need.memoryBytes)
    return { code: "NotEnoughMemory", message: "with not enough memory" };
  if ((offer.free.cpuMillis ?? Infinity) < need.cpuMillis)
    return { code: "NotEnoughCpu", message: "with not enough CPU" };
  if ((offer.free.storageBytes ?? Infinity) < need.storageBytes)
    return { code: "NotEnoughStorage", message: "with not enough ephemeral-storage" };
  const refusal = avoided?.get(offer.name)?.refusal;
  return refusal && refusing(refusal);
}

/** How many more such servers the host would take. */
export function roomAt(offer: HostOffer, siblings: number, newcomer: Newcomer): number {
  if (obstacleAt(offer, siblings, newcomer)) return 0;
  if (newcomer.spec.ports.some(({ portPolicy }) => portPolicy === "Static")) return 1;
  const { ports, ...amounts } = needOf(newcomer.spec);
  const times = (free = Infinity, each: number): number => (each > 0 ? Math.floor(free / each) : Infinity);
  return Math.min(
    ...Object.entries(ports).map(([range, count]) => times(getOwn(offer.free.ports, range), count)),
    ...Object.entries(amounts).map(([name, each]) => times(offer.free[name as keyof typeof amounts], each)),
  );
}

function explainObstacles(obstacles: Reason[]): Reason {
  const counts = new Map<string, Reason & { hosts: number }>();
  for (const obstacle of obstacles)
    counts.set(obstacle.message, { ...obstacle, hosts: (counts.get(obstacle.message)?.hosts ?? 0) + 1 });
  const commonest = [...counts.values()].sort((left, right) => right.hosts - left.hosts).slice(0, 5);
  if (!commonest[0]) return { code: "NoHosts", message: "there are no hosts: start an agent" };
  const causes = commonest.map(({ hosts, message }) => `${hosts} ${message}`).join(", ");
  return { code: commonest[0].code, message: `0 of ${obstacles.length} hosts can take a server: ${causes}` };
}

/** Among the most preferred, Packed fills the host that has the most servers; Distributed the one that has the fewest of this set. */
export function planPlacement(question: PlacementQuestion): Placement {
  const { spec, count, offers, avoided } = question;
  const places = offers.map((offer) => {
    const siblings = question.siblingsOn(offer.name);
    const unlucky = Number(avoided?.has(offer.name) ?? false);
    const preference = hostPreference(spec.template.spec, offer);
    return { offer, siblings, unlucky, preference, obstacle: obstacleAt(offer, siblings, question) };
  });
  type Place = (typeof places)[number];
  const order = (left: Place, right: Place): number =>
    left.unlucky - right.unlucky ||
    right.preference - left.preference ||
    (spec.scheduling === "Packed"
      ? right.offer.servers - left.offer.servers
      : left.siblings - right.siblings || left.offer.servers - right.offer.servers) ||
    (left.offer.name < right.offer.name ? -1 : 1);

  const hosts: string[] = [];
  while (hosts.length < count) {
    let best: Place | undefined;
    for (const place of places) if (!place.obstacle && (!best || order(place, best) < 0)) best = place;
    if (!best) return { hosts, waiting: explainObstacles(places.flatMap(({ obstacle }) => obstacle ?? [])) };
    hosts.push(best.offer.name);
    takeRoom(best.offer.free, needOf(spec));
    best.offer.servers++;
    best.obstacle = obstacleAt(best.offer, ++best.siblings, question);
  }
  return { hosts };
}
