import { StadionError } from "../../../protocol/errors.js";
import { EXPLAINED_KINDS, type Cause, type Explanation } from "../../../protocol/explanation.js";
import { connect } from "../../lib/api-client/api.js";
import type { ClientOptions } from "./options.js";
import { isData, printData } from "./output.js";
import { indent } from "../../lib/terminal/table.js";
import { parseTarget, pathOf } from "./targets.js";
import { oneLine, print } from "../../lib/terminal/terminal.js";

export async function why(words: string[], options: ClientOptions): Promise<void> {
  const { kind, name } = parseTarget(words);
  if (!EXPLAINED_KINDS.includes(kind.kind)) {
    const known = EXPLAINED_KINDS.join(", ");
    throw new StadionError("Invalid", `"why" explains a ${known}. For a ${kind.kind}, use "stadion describe"`);
  }
  const api = await connect(options);
  const explanation = await api.get<Explanation>(pathOf(kind, api.namespace, name, "why"));
  if (isData(options.output)) printData(explanation, options.output);
  else print([oneLine(explanation.summary), ...explanation.causes.map(formatCause)].join("\n\n"));
}

export function formatCause({ message, lastLines, nextStep }: Cause): string {
  const output = lastLines ? [indent("Its last lines:"), lastLines.replace(/^/gm, "    | ")] : [];
  return [oneLine(message), ...output, ...(nextStep ? [indent(`Next: ${oneLine(nextStep)}`)] : [])].join("\n");
}
