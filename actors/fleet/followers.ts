/** The Fleet's side of autoscaling. */
import type { Address } from "../../protocol/addresses.js";
import type { FleetFollow, FleetScale, FleetSeen } from "../../protocol/messages/index.js";
import type { FleetData, Follower } from "../../protocol/records/index.js";
import { canonicalJson } from "../../protocol/resources/index.js";
import { fingerprintOf } from "../fingerprint.js";
import { send, type Effects } from "../effects.js";
import type { Delivered, Env } from "../env.js";
import { isClosing } from "./plan.js";
import { withSpec } from "./requests.js";
import { revisionOf } from "./revisions.js";

function addressOf({ name }: Follower, { self }: Env): Address {
  return { kind: "FleetAutoscaler", namespace: self.namespace, name };
}

function withFollower(data: FleetData, follower: Follower): FleetData {
  const isKnown = data.followers.some(({ name }) => name === follower.name);
  const followers = data.followers.map((each) => (each.name === follower.name ? follower : each));
  return { ...data, followers: isKnown ? followers : [...followers, follower] };
}

export function follow(data: FleetData, { leaseMs, seen, env: { sender, now } }: Delivered<FleetFollow>): FleetData {
  if (typeof sender === "string") return data;
  const known = data.followers.find(({ name }) => name === sender.name);
  if (seen !== undefined) return known ? withFollower(data, { ...known, seen }) : data;
  return withFollower(data, { ...known, name: sender.name, until: now + leaseMs });
}

/** Only a follower may scale, so a late message of an autoscaler that has been deleted changes nothing. */
export function scale(data: FleetData, { env, ...order }: Delivered<FleetScale>): FleetData {
  const { sender } = env;
  const follower = data.followers.find(({ name }) => typeof sender !== "string" && name === sender.name);
  if (!follower || order.fleetUid !== data.meta.uid || isClosing(data)) return data;
  if (order.number <= (follower.scaleNumber ?? 0)) return data;
  const noted = withFollower(data, { ...follower, scaleNumber: order.number, allocatedSeen: order.allocatedSeen });
  return withSpec(noted, { replicas: order.replicas });
}

function viewOf(data: FleetData): Omit<FleetSeen, "type" | "number"> {
  const { counters, lists } = (revisionOf(data, data.active).template ?? data.spec.template).spec;
  return {
    fleetUid: data.meta.uid,
    replicas: data.spec.replicas,
    status: data.status,
    waiting: data.report?.waiting ?? 0,
    closedRoom: data.report?.closedRoom,
    perServer: { counters, lists },
    labels: data.meta.labels,
    annotations: data.meta.annotations,
  };
}

/** What followers are shown gets a new number when it has changed. */
export function numberView(data: FleetData, env: Env): FleetData {
  if (data.followers.length === 0) return data;
  const fingerprint = fingerprintOf(canonicalJson(viewOf(data)));
  if (fingerprint === data.shown?.fingerprint) return data;
  return { ...data, shown: { number: env.nextNumber(data.shown?.number ?? 0), fingerprint } };
}

export function unconfirmedFollowers({ followers, shown }: FleetData): Follower[] {
  return followers.filter(({ seen }) => seen !== shown?.number);
}

/** Only a repeat is confirmed, so a busy fleet, whose every message is soon overtaken, pays little for this. */
export function tellFollowers(data: FleetData, env: Env, repeated?: true): Effects {
  const number = data.shown?.number ?? 0;
  return (repeated ? unconfirmedFollowers(data) : data.followers).map((follower) =>
    send(addressOf(follower, env), { type: "autoscaler.fleetSeen", number, repeated, ...viewOf(data) }),
  );
}

export function tellFollowersOfRemoval({ followers }: FleetData, env: Env): Effects {
  const absent = { type: "actor.absent", address: env.self, messageType: "fleet.follow" } as const;
  return followers.map((follower) => send(addressOf(follower, env), absent));
}
