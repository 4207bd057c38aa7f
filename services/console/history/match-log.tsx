import type { VNode } from "preact";
import { API_ROOT } from "../../../protocol/console.js";
import { useAnswer } from "../data/answer.js";
import { matchApiPath, type MatchName } from "../data/history.js";
import { Card, Empty, Output, Pending } from "../parts/basics.js";

const LOG_LINES = 500;
const EVERY_MS = { growing: 3000, whole: 300_000 };
/** A match's log goes on for a moment after its end, and is then stored. */
const SETTLED_AFTER_MS = 20_000;

export function MatchLog({ match, endedAt }: { match: MatchName; endedAt?: string }): VNode {
  const isWhole = endedAt !== undefined && Date.now() - Date.parse(endedAt) > SETTLED_AFTER_MS;
  const everyMs = isWhole ? EVERY_MS.whole : EVERY_MS.growing;
  const path = matchApiPath(match, "log", { tailLines: LOG_LINES });
  const { data, error } = useAnswer<string>(path, { everyMs, asText: true, refresh: everyMs });
  const isCut = data !== undefined && data.split("\n").length > LOG_LINES;
  const tools = data && (
    <a href={API_ROOT + matchApiPath(match, "log")} download={`${match.name}.log`}>
      Download the log
    </a>
  );
  const note =
    data && error ? (
      <span class="problem">Not up to date: {error.message}</span>
    ) : (
      isCut && `The last ${LOG_LINES} lines`
    );
  return (
    <Card title="Log" note={note} tools={tools} class="log">
      {data === undefined && <Pending error={error} />}
      {data === "" && <Empty>The game has written nothing.</Empty>}
      {data && <Output text={data} />}
    </Card>
  );
}
