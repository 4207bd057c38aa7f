import { randomUUID } from "node:crypto";
import { z } from "zod";
import { isFailure } from "../../../protocol/errors.js";
import { sendJson } from "../http/messages.js";
import { badRequest } from "../http/status.js";
import { objectIn } from "./body.js";
import { isDryRun, requireRecord, type Call } from "./call.js";
import { refusedByActor } from "./errors.js";
import { resourceIn, sendWrite } from "./send.js";

const rolloutSchema = z.strictObject({
  verb: z.enum(["promote", "abort", "retry", "undo"]),
  full: z.boolean().optional(),
  toRevision: z.int().min(0).optional(),
  now: z.boolean().optional(),
});

export async function serveRollout(call: Call): Promise<void> {
  if (isDryRun(call)) throw badRequest("a rollout verb has no dry run: leave out dryRun");
  const parsed = rolloutSchema.safeParse(objectIn(call));
  if (!parsed.success)
    throw badRequest(
      parsed.error.issues.map(({ path, message }) => `${path.join(".") || "body"}: ${message}`).join("; "),
    );
  const reply = await sendWrite(call, requireRecord(call), {
    type: "fleet.verb",
    writeId: randomUUID(),
    ...parsed.data,
  });
  if (isFailure(reply)) throw refusedByActor(call.kind, call.name, reply);
  sendJson(call.response, 200, resourceIn(reply));
}
