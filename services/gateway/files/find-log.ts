import { setTimeout as sleep } from "node:timers/promises";
import { StadionError } from "../../../protocol/errors.js";
import { SERVER_WENT_ON } from "../../../protocol/words.js";
import { seesSecrets } from "../access.js";
import type { Call } from "../api/call.js";
import { logSecretsOf } from "../api/log-filter.js";
import { readServerLogs, type ServerLogsOptions } from "../api/server-logs.js";
import { closedSignal } from "../http/messages.js";
import { readKeptLogs } from "./kept-logs.js";
import { findParcels, notKept } from "./parcels.js";
import { whoseOf } from "./whose.js";

/** A caller can hear of a match before its host does. */
const HOST_HEARS_MS = 500;

/** The log of a server or a match, from its host or from what was kept of it, whichever has more. */
export async function findLog(
  call: Call,
  reading: Pick<ServerLogsOptions, "follow" | "tailBytes">,
): Promise<AsyncIterable<Uint8Array>> {
  const { context, identity, query, response } = call;
  const { isLive, host, ...whose } = await whoseOf(call);
  const options: ServerLogsOptions = {
    ...whose,
    ...reading,
    // A log outlives its server, but the record of where it ran does not.
    hosts: host ? [host] : [...context.model.list("Host")].map(({ name }) => name),
    container: query.get("container") || undefined,
    signal: closedSignal(response),
    secrets: seesSecrets(identity, "Secret") ? undefined : logSecretsOf({ ...call, name: whose.name }),
  };
  // A server that plays on may have overwritten the log of an earlier match.
  const early = whose.match && !isLive ? await findParcels(context, { ...whose, host }) : undefined;
  if (early?.kept[0]?.parcel.ending) return readKeptLogs(early.kept, options);
  try {
    return await readServerLogs(context.nats, options).catch(async (error: unknown) => {
      if (!whose.match || !isLive || (error as StadionError).code !== "NotFound") throw error;
      await sleep(HOST_HEARS_MS);
      return readServerLogs(context.nats, options);
    });
  } catch (error) {
    if (!(error instanceof StadionError) || !["NotFound", "Unavailable"].includes(error.code)) throw error;
    const { kept, problems } = early ?? (await findParcels(context, { ...whose, host }));
    // What follows a live server's last stored part is still on its host.
    if (isLive && !whose.match && error.code === "Unavailable" && kept.at(-1)?.parcel.ending === SERVER_WENT_ON)
      throw error;
    if (kept.length > 0) return readKeptLogs(kept, options);
    throw isLive ? error : notKept(context, `no log of "${call.name}" was found`, problems);
  }
}
