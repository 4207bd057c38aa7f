import { StadionError } from "../../../protocol/errors.js";
import { parseMatchName } from "../../../protocol/match-names.js";
import { nameError } from "../../../protocol/resources/labels.js";
import type { Call } from "../api/call.js";
import { notFound } from "../api/errors.js";
import type { Wanted } from "./parcels.js";

/** The server that a call about a server or a match is about. */
export interface Whose extends Wanted {
  /** Its server still has a record, and a match is still being played. */
  isLive: boolean;
}

export async function whoseOf(call: Call): Promise<Whose> {
  const { context, kind, namespace, identity } = call;
  const match = kind.kind === "Match" ? parseMatchName(call.name) : undefined;
  const name = match?.server ?? call.name;
  // They become steps of a key.
  if (nameError(name) || nameError(namespace) || (kind.kind === "Match" && !match)) throw notFound(kind, call.name);
  // A matchmaker reads matches' records, but not what their games wrote.
  context.authorize(identity, "get", "GameServer", namespace);
  const server = context.model.get("GameServer", namespace, name)?.data;
  const onHost = { namespace, name, uid: server?.meta.uid, host: server?.host };
  if (!match) {
    if (!server || server.host) return { ...onHost, isLive: server !== undefined };
    throw new StadionError(
      "NotApplicable",
      `"${name}" has no host, and so no log or files: see \`stadion why gs ${name}\``,
    );
  }
  if (server?.match?.id === match.id) return { ...onHost, match: call.name, isLive: true };
  // While the history is away, every host is asked.
  const record = await context.history.matches.get(namespace, call.name).catch(() => undefined);
  return { namespace, name, match: call.name, host: record?.status.nodeName, isLive: false };
}
