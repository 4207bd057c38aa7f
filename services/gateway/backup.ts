import { WHOLE_CLUSTER } from "../../protocol/audit.js";
import { messageOf, StadionError } from "../../protocol/errors.js";
import { mebibytes } from "../../protocol/words.js";
import { BACKUP_PATH, BACKUP_SAVED_PATH, encodeBackup, takeBackup } from "../lib/backup/index.js";
import { noteBackup } from "../lib/journal/index.js";
import { addAuditEntry } from "./audit/acts.js";
import type { GatewayContext, GatewayModule, Route } from "./context.js";
import { sendJson, writeAndYield } from "./http/messages.js";
import { badRequest, methodNotAllowed } from "./http/status.js";

/** Serves a backup file to an admin of the whole cluster: it holds every Secret. */
export function startBackups(context: GatewayContext): GatewayModule {
  let isBusy = false;

  function makeFile(): Promise<Uint8Array[]> {
    return takeBackup(context.nats, context.options.journal).then(encodeBackup, (error: unknown) => {
      if (error instanceof StadionError) throw error;
      throw new StadionError("Unavailable", `could not read the journal (${messageOf(error)}): check NATS' health`);
    });
  }

  const handle: Route["handle"] = async (request, response) => {
    const identity = await context.authenticate(request);
    context.authorize(identity, "create", "Backup", "");
    if (request.method !== "GET") throw methodNotAllowed(`${BACKUP_PATH} takes only GET`);
    // Each holds a copy of every record in memory.
    if (isBusy) throw new StadionError("Busy", "this gateway is making a backup already: try again when it is done");
    isBusy = true;
    try {
      const parts = await makeFile();
      const bytes = parts.reduce((sum, part) => sum + part.length, 0);
      const audit = { at: Date.now(), by: identity.name, verb: "backup", ...WHOLE_CLUSTER, summary: mebibytes(bytes) };
      // Not awaited: a backup matters most when the journal takes no writes.
      addAuditEntry(context, audit).catch(() =>
        context.log.warn({ credential: identity.name }, "the audit log could not record a backup"),
      );
      const type = "application/octet-stream";
      response.writeHead(200, { "Content-Type": type, "Content-Length": bytes, "Cache-Control": "no-store" });
      for (const part of parts) await writeAndYield(response, part);
      response.end();
      context.log.info({ credential: identity.name, bytes }, "served a backup");
    } finally {
      isBusy = false;
    }
  };

  /** A backup that was served may never have reached a disk, so only this counts towards a backup's age. */
  const noteSaved: Route["handle"] = async (request, response, url) => {
    context.authorize(await context.authenticate(request), "create", "Backup", "");
    if (request.method !== "POST") throw methodNotAllowed(`${BACKUP_SAVED_PATH} takes only POST`);
    const text = url.searchParams.get("takenAt") ?? "";
    if (!/^\d{1,15}$/.test(text)) throw badRequest(`takenAt is "${text}": give the backup's time in Unix milliseconds`);
    const { shortage } = context.health();
    if (shortage?.level === "full") throw new StadionError("Unavailable", shortage.message);
    const noted = await noteBackup(context.nats, context.options.journal.era, Math.min(Number(text), Date.now()));
    context.options.health?.noteJournal(noted);
    sendJson(response, 200, {});
  };
  return {
    routes: [
      { listeners: ["api"], path: BACKUP_PATH, handle },
      { listeners: ["api"], path: BACKUP_SAVED_PATH, handle: noteSaved },
    ],
  };
}
