import type { NatsConnection } from "nats";
import { decode } from "../../../protocol/codec.js";
import type { MemberHeartbeat } from "../../../protocol/messages/index.js";
import { subjects } from "../../../protocol/subjects.js";
import { natsBus, type Cancel } from "../../lib/bus/index.js";
import type { Logger } from "../../lib/log/index.js";

const SWEEP_MS = 1000;
/** Counted in sweeps, not by the clock, so that a gateway that was paused does not find everybody gone. */
const SILENT_SWEEPS_MAX = 3;

/** Reports the supervisors that are heard, whenever that or their shards change. */
export function followMembers(nats: NatsConnection, log: Logger, report: (members: MemberHeartbeat[]) => void): Cancel {
  const heard = new Map<string, { heartbeat: MemberHeartbeat; shards: string; silentSweeps: number }>();
  const reportAll = (): void => report([...heard.values()].map(({ heartbeat }) => heartbeat));

  const unsubscribe = natsBus(nats, log).subscribe(subjects.members, ({ data }) => {
    const heartbeat = decode(data) as MemberHeartbeat;
    const shards = `${heartbeat.claimed.join()};${heartbeat.serving.join()}`;
    const isNews = heard.get(heartbeat.id)?.shards !== shards;
    heard.set(heartbeat.id, { heartbeat, shards, silentSweeps: 0 });
    if (isNews) reportAll();
  });
  const sweeper = setInterval(() => {
    const count = heard.size;
    for (const [id, member] of heard) if (++member.silentSweeps > SILENT_SWEEPS_MAX) heard.delete(id);
    if (heard.size < count) reportAll();
  }, SWEEP_MS).unref();

  return () => {
    clearInterval(sweeper);
    unsubscribe();
  };
}
