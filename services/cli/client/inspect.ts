import { CHARTS } from "../../../actors/charts.js";
import { StadionError } from "../../../protocol/errors.js";
import type { Inspection, Transition } from "../../../protocol/messages/index.js";
import { connect, UnreachableError } from "../../lib/api-client/api.js";
import { formatFields, type FieldLine } from "./describe-fields.js";
import type { ClientOptions } from "./options.js";
import { isData, printData } from "./output.js";
import { Columns } from "../../lib/terminal/table.js";
import { parseTarget, pathOf } from "./targets.js";
import { escapeUnprintable, print } from "../../lib/terminal/terminal.js";
import { Outage } from "./watch.js";

export interface InspectOptions extends ClientOptions {
  watch: boolean;
}

const ACTOR_KINDS = [
  "Fleet",
  "GameServerSet",
  "GameServer",
  "Host",
  "HostPool",
  "Shard",
  "FleetAutoscaler",
  "AnalysisRun",
];
/** A ticket is named by its request id, and one long one would push every row's state off the screen. */
const SENDER_LENGTH_MAX = 60;
const HEADER = ["TIME", "EVENT", "SENDER", "STATE", "REASON"];

export async function inspect(words: string[], options: InspectOptions): Promise<void> {
  // A pool has no resource of its own: it goes by its fleet's name.
  const isPool = /^pools?(\/|$)/i.test(words[0] ?? "");
  const { kind, name } = parseTarget(
    words.map((word, at) => (isPool && at === 0 ? word.replace(/^\w+/, "fleet") : word)),
  );
  if (!ACTOR_KINDS.includes(kind.kind)) {
    throw new StadionError(
      "Invalid",
      `a ${kind.kind} is not an actor. Inspect one of: ${ACTOR_KINDS.join(", ")}, Pool`,
    );
  }
  const api = await connect(options);
  const path = pathOf(kind, api.namespace, name, "inspect");
  const query = { actor: isPool ? "pool" : undefined };
  const { output } = options;
  const timeline = new Timeline(`${isPool ? "Pool" : kind.kind} ${name}`);
  if (!options.watch) {
    const inspection = await api.get<Inspection>(path, { query });
    return isData(output) ? printData(inspection, output) : timeline.show(inspection);
  }

  const outage = new Outage();
  for (let hasBegun = false; ;) {
    try {
      for await (const line of api.lines(path, { query: { ...query, watch: "true" } })) {
        const item = JSON.parse(line) as Inspection | Transition;
        hasBegun = true;
        outage.end();
        if (output === "json") print(escapeUnprintable(line));
        else if (output === "yaml") printData([item], output);
        else timeline.show(item);
        if ("history" in item ? item.gone : isFinal(item)) return;
      }
      throw new UnreachableError("the gateway ended the stream.");
    } catch (error) {
      if (!hasBegun) throw error;
      await outage.waitOrThrow(error);
    }
  }
}

function isFinal({ actor, to }: Transition): boolean {
  return CHARTS[actor.kind]?.root.states[to]?.type === "final";
}

class Timeline {
  private readonly columns = new Columns(2);
  private owner?: string;
  private lastAt = 0;

  constructor(readonly title: string) {}

  show(item: Inspection | Transition): void {
    if (!("history" in item)) return this.printRows([item]);
    if (this.owner === undefined) {
      print(`${formatFields(this.summaryOf(item))}\n`);
      this.printRows(item.history, HEADER);
    } else {
      if (item.owner !== this.owner) print(`Now running on ${item.owner}, in ${item.state}.`);
      this.printRows(item.history.filter(({ at }) => at > this.lastAt));
    }
    this.owner = item.owner;
  }

  private summaryOf({ state, gone, owner, shard, setAside }: Inspection): FieldLine[] {
    const lines: FieldLine[] = [
      ["Actor:", this.title],
      ["State:", gone ? `${state} (gone)` : state],
      ["Runs on:", `${owner}, shard ${shard}`],
    ];
    return setAside ? [...lines, ["Set aside:", setAside]] : lines;
  }

  private printRows(transitions: Transition[], header?: string[]): void {
    const rows = transitions.map(({ at, event, sender, from, to, reason = "" }) => {
      const time = `${new Date(at).toTimeString().slice(0, 8)}.${String(at % 1000).padStart(3, "0")}`;
      const shownSender = sender.length > SENDER_LENGTH_MAX ? `${sender.slice(0, SENDER_LENGTH_MAX - 1)}…` : sender;
      return [time, event, shownSender, from === to || from === "" ? to : `${from} → ${to}`, reason];
    });
    if (header) rows.unshift(header);
    if (rows.length > 0) print(this.columns.format(rows));
    this.lastAt = transitions.at(-1)?.at ?? this.lastAt;
  }
}
