import type { NatsConnection } from "nats";
import { decode } from "../../../protocol/codec.js";
import type { MemberHeartbeat } from "../../../protocol/messages/index.js";
import { subjects } from "../../../protocol/subjects.js";
import { natsBus, type Cancel } from "../../lib/bus/index.js";
import type { Logger } from "../../lib/log/index.js";

const SILENCE_MS = 2500;
/** A second wait, in which a gateway that was paused reads the heartbeats that came meanwhile. */
const GRACE_MS = 1000;

/** Reports the supervisors that are heard, whenever that or their shards change. */
export function followMembers(nats: NatsConnection, log: Logger, report: (members: MemberHeartbeat[]) => void): Cancel {
  const heard = new Map<string, { heartbeat: MemberHeartbeat; shards: string; timer: NodeJS.Timeout }>();
  const reportAll = (): void => report([...heard.values()].map(({ heartbeat }) => heartbeat));

  const unsubscribe = natsBus(nats, log).subscribe(subjects.members, ({ data }) => {
    const heartbeat = decode(data) as MemberHeartbeat;
    const shards = `${heartbeat.claimed.join()};${heartbeat.serving.join()}`;
    const before = heard.get(heartbeat.id);
    clearTimeout(before?.timer);
    const forget = (): void => {
      heard.delete(heartbeat.id);
      reportAll();
    };
    const timer = setTimeout(() => (member.timer = setTimeout(forget, GRACE_MS).unref()), SILENCE_MS).unref();
    const member = { heartbeat, shards, timer };
    heard.set(heartbeat.id, member);
    if (before?.shards !== shards) reportAll();
  });

  return () => {
    for (const { timer } of heard.values()) clearTimeout(timer);
    unsubscribe();
  };
}
