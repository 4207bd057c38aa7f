import type { Match } from "../../../protocol/resources/index.js";
import { connect } from "../../lib/api-client/api.js";
import type { ClientOptions } from "./options.js";
import { printOutcome } from "./output.js";
import { parseNameOf, pathOf } from "./targets.js";

export async function end(words: string[], options: ClientOptions): Promise<void> {
  const { kind, name } = parseNameOf("matches", words);
  const api = await connect(options);
  const match = await api.request<Match>("POST", pathOf(kind, api.namespace, name, "end"), { body: {} });
  const { outcome, message } = match.status;
  printOutcome(match, outcome === "Ended" ? "ended" : `had already ended: ${outcome} (${message})`, options.output);
}
