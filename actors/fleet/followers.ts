/** The Fleet's side of autoscaling. */
import type { Address } from "../../protocol/addresses.js";
import type { FleetFollow, FleetScale, FleetSeen } from "../../protocol/messages/index.js";
import type { FleetData, Follower } from "../../protocol/records/index.js";
import { canonicalJson } from "../../protocol/resources/index.js";
import { fingerprintOf } from "../fingerprint.js";
import type { Delivered, Turn } from "../turn.js";
import { isClosing } from "./plan.js";
import { withSpec } from "./requests.js";
import { revisionOf } from "./revisions.js";

const REPEAT_MS = 1000;

function addressOf({ name }: Follower, { self }: Turn): Address {
  return { kind: "FleetAutoscaler", namespace: self.namespace, name };
}

function withFollower(data: FleetData, follower: Follower): FleetData {
  const isKnown = data.followers.some(({ name }) => name === follower.name);
  const followers = data.followers.map((each) => (each.name === follower.name ? follower : each));
  return { ...data, followers: isKnown ? followers : [...followers, follower] };
}

export function follow(data: FleetData, { until, seen, turn: { sender } }: Delivered<FleetFollow>): FleetData {
  if (typeof sender === "string") return data;
  const known = data.followers.find(({ name }) => name === sender.name);
  if (seen !== undefined) return known ? withFollower(data, { ...known, seen }) : data;
  return withFollower(data, { ...known, name: sender.name, until });
}

/** Only a follower may scale, so a late message of an autoscaler that has been deleted changes nothing. */
export function scale(data: FleetData, { turn, ...order }: Delivered<FleetScale>): FleetData {
  const { sender } = turn;
  const follower = data.followers.find(({ name }) => typeof sender !== "string" && name === sender.name);
  if (!follower || order.fleetUid !== data.meta.uid || isClosing(data)) return data;
  if (order.number <= (follower.scaleNumber ?? 0)) return data;
  const noted = withFollower(data, { ...follower, scaleNumber: order.number, allocatedSeen: order.allocatedSeen });
  return withSpec(noted, { replicas: order.replicas });
}

export function dropLapsedFollowers(data: FleetData, { now }: Turn): FleetData {
  return { ...data, followers: data.followers.filter(({ until }) => now < until) };
}

export function tellFollowers(data: FleetData, turn: Turn, evenIfUnchanged: boolean): FleetData {
  if (data.followers.length === 0) return data;
  const { counters, lists } = (revisionOf(data, data.active).template ?? data.spec.template).spec;
  const view: Omit<FleetSeen, "type" | "number"> = {
    fleetUid: data.meta.uid,
    replicas: data.spec.replicas,
    status: data.status,
    waiting: data.report?.waiting ?? 0,
    perServer: { counters, lists },
    labels: data.meta.labels,
    annotations: data.meta.annotations,
  };
  const fingerprint = fingerprintOf(canonicalJson(view));
  const isKnown = data.shown?.fingerprint === fingerprint;
  const before = data.shown?.number ?? 0;
  const number = isKnown ? before : turn.nextNumber(before);
  const unconfirmed = data.followers.filter(({ seen }) => seen !== number);
  // Only a repeat is confirmed, so a busy fleet, whose every message is soon overtaken, pays nothing for this.
  const waitsUntil = isKnown ? data.shown?.repeatAt : undefined;
  const repeated = (isKnown && unconfirmed.length > 0 && turn.now >= (waitsUntil ?? 0)) || undefined;
  const told = !isKnown || evenIfUnchanged ? data.followers : repeated ? unconfirmed : [];
  for (const each of told)
    turn.send(addressOf(each, turn), { type: "autoscaler.fleetSeen", number, repeated, ...view });
  const repeatAt = unconfirmed.length === 0 ? undefined : isKnown && !repeated ? waitsUntil : turn.now + REPEAT_MS;
  return { ...data, shown: { number, fingerprint, repeatAt } };
}

export function tellFollowersOfRemoval(data: FleetData, turn: Turn): void {
  for (const follower of data.followers) {
    turn.send(addressOf(follower, turn), { type: "actor.absent", address: turn.self, messageType: "fleet.follow" });
  }
}
