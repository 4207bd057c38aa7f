import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Transition } from "../../../protocol/messages/index.js";
import { actorPage, kindNamed, type ActorName } from "../data/addresses.js";
import { formatExactTime } from "../data/format.js";
import { mergeTransitions } from "../data/timeline.js";
import { useInspection, useTransitions } from "../data/watch.js";
import { Badge, Card, Empty, Name } from "./basics.js";

const LANES = ["Others", "Fleet", "Pool", "Sets", "Servers", "Hosts"];
const LANE_OF: Record<string, number> = { Fleet: 1, Pool: 2, GameServerSet: 3, GameServer: 4, host: 5, Host: 5 };
const NOTES = {
  flooded: "A sample: there are too many to show",
  crowded: "Without the messages to sets and servers, until another window of the console is closed or hidden",
};
const MESSAGES_SHOWN_MAX = 60;
const MIDDLES = LANES.map((_, lane) => `${((lane + 0.5) * 100) / LANES.length}%`);

/** Deadlines, and other messages from the shard itself, are drawn from the actor's own lane. */
function lanesOf({ sender, actor }: Transition): [from: number, to: number] {
  const to = LANE_OF[actor.kind] ?? 0;
  return [sender === "shard" ? to : (LANE_OF[sender.split("/")[0] ?? ""] ?? 0), to];
}

function Message({ message }: { message: Transition }): VNode {
  const { at, actor, event, sender, from, to, reason } = message;
  const [source, target] = lanesOf(message);
  const [left, right] = [Math.min(source, target), Math.max(source, target)];
  const direction = source === target ? "own" : source < target ? "rightward" : "leftward";
  const width = source === target ? undefined : `${((right - left) * 100) / LANES.length}%`;
  const kind = kindNamed(actor.kind);
  return (
    <li title={reason} class={direction} style={{ "--left": MIDDLES[left], "--width": width }}>
      <time>{formatExactTime(at)}</time>
      <span class="lanes">
        <span class="arrow" />
      </span>
      <span class="message" title={`from ${sender}`}>
        {event}
      </span>
      <span class="outcome">
        {from !== to && <Badge state={to} />}{" "}
        {kind && (
          <a tabindex={-1} href={actorPage({ ...actor, kind })}>
            <Name text={actor.name} />
          </a>
        )}
      </span>
    </li>
  );
}

/** The messages among a fleet's actors, a lane for each kind of actor. The newest is at the bottom. */
export function Sequence({ fleet }: { fleet: ActorName }): VNode {
  const [messages, setMessages] = useState<Transition[]>([]);
  const [held, setHeld] = useState<Transition[]>();
  const hear = (heard: Transition[]): void => setMessages((known) => mergeTransitions(known, heard));
  const pool: ActorName = { ...fleet, kind: "Pool" };
  const shortfall = useTransitions(pool, hear, true);
  useInspection(fleet, hear);
  useInspection(shortfall === "crowded" ? pool : undefined, hear);
  const shown = (held ?? messages).slice(-MESSAGES_SHOWN_MAX);
  const pause = <button onClick={() => setHeld(held ? undefined : messages)}>{held ? "Follow" : "Hold"}</button>;
  return (
    <Card
      title="Messages"
      note={shortfall ? NOTES[shortfall] : "Among this fleet's actors, as they are committed"}
      tools={pause}
      class="sequence"
    >
      <div class="lane-names">
        <span />
        <span class="lanes">
          {LANES.map((lane) => (
            <b>{lane}</b>
          ))}
        </span>
        <span class="outcome muted">Receiver</span>
      </div>
      <div class="scroll" tabindex={0} role="group" aria-label="Messages, the newest last">
        {shown.length === 0 ? (
          <Empty>No messages yet.</Empty>
        ) : (
          <ol>
            {shown.map((message) => (
              <Message message={message} />
            ))}
          </ol>
        )}
      </div>
    </Card>
  );
}
