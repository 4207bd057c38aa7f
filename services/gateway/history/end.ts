/** Ends a match by its name, for REST and NATS alike. */
import { randomUUID } from "node:crypto";
import { isFailure, StadionError } from "../../../protocol/errors.js";
import { matchName, parseMatchName } from "../../../protocol/match-names.js";
import type { RecordReply } from "../../../protocol/messages/index.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import type { Match } from "../../../protocol/resources/index.js";
import { endedBy, matchOf } from "../../../protocol/views/match.js";
import { addressOf, isDryRun, shownTo, type Call } from "../api/call.js";
import type { GatewayContext } from "../context.js";
import { sendJson } from "../http/messages.js";
import { badRequest } from "../http/status.js";

/** NATS does not say who has published a message. No credential's name has a space. */
export const ON_NATS = "a matchmaker on NATS";

/** Gives the match's record, also if it had ended before, so a repeat is harmless. Sync the read model first. */
export async function endMatch(context: GatewayContext, namespace: string, name: string, by: string): Promise<Match> {
  const { model, actors, history } = context;
  const running = model.get("GameServer", namespace, name)?.data.match;
  if (running)
    throw new StadionError("NotFound", `${name} is a server, not a match: its match is ${matchName(name, running.id)}`);
  const named = parseMatchName(name);
  const server = named && model.get("GameServer", namespace, named.server);
  const match = server?.data.match;
  if (!server || !match || match.id !== named.id) return history.matches.require(namespace, name);

  const set = model.setOf(server);
  const request = { type: "match.end", writeId: randomUUID(), by, matchId: match.id } as const;
  const reply = await actors.ask<RecordReply>(addressOf(server), request);
  if (isFailure(reply)) {
    const { code, message } = reply.error;
    // It has ended by itself meanwhile.
    if (code !== "NotApplicable" && code !== "NotFound") throw new StadionError(code, message);
  } else {
    const ended = reply.record as RecordOf<"GameServer">;
    const { reason, allocations, since } = ended.data;
    // All of the record is known here, so the answer does not depend on the history, which may be away.
    if (reason?.code === "MatchEnded" && allocations === server.data.allocations && !server.data.lost)
      return matchOf(ended, match, set, { outcome: "Ended", message: endedBy(by), at: since });
  }
  await model.sync();
  return history.matches.require(namespace, name);
}

export async function serveEnd(call: Call): Promise<void> {
  if (isDryRun(call)) throw badRequest("the end of a match has no dry run: leave out dryRun");
  const { context, namespace, name, identity, response } = call;
  sendJson(response, 200, shownTo(call, await endMatch(context, namespace, name, identity.name)));
}
