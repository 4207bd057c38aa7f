import { describeChart } from "../../../actors/describe-chart.js";
import { CHARTS } from "../../../actors/charts.js";
import { StadionError } from "../../../protocol/errors.js";
import { findKind } from "../../../protocol/resources/kinds.js";
import { toMermaid } from "./mermaid.js";
import { print } from "../../lib/terminal/terminal.js";

export function chart(actor: string, { format }: { format: "mermaid" | "json" }): void {
  const wanted = findKind(actor)?.singular ?? actor.toLowerCase().replace(/[-_]|s$/g, "");
  const names = Object.keys(CHARTS).map((name) => name.toLowerCase());
  const machine = Object.values(CHARTS)[names.indexOf(wanted)];
  if (!machine) throw new StadionError("Invalid", `"${actor}" has no statechart. The actors are: ${names.join(", ")}`);
  const description = describeChart(machine);
  print(format === "json" ? JSON.stringify(description, null, 2) : toMermaid(description));
}
