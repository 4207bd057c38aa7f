import { randomUUID } from "node:crypto";
import { z } from "zod";
import { describeChange, fleetHistory } from "../../../actors/fleet/index.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { CHANGE_PLAN_ANNOTATION, RELEASE_STATES, type Resource } from "../../../protocol/resources/index.js";
import { isFailure } from "../../../protocol/errors.js";
import { sendJson } from "../http/messages.js";
import { badRequest, errorOfFailure } from "../http/status.js";
import { objectIn } from "./body.js";
import { flagOf, isDryRun, requireRecord, shownTo, type Call } from "./call.js";
import { refusedByActor } from "./errors.js";
import { resourceIn, sendWrite } from "./send.js";
import type { Written } from "./write.js";

const rolloutSchema = z.strictObject({
  verb: z.enum(["promote", "abort", "retry", "undo", "pause", "resume"]),
  full: z.boolean().optional(),
  toRevision: z.int().min(0).optional(),
  now: z.boolean().optional(),
  expect: z
    .strictObject({
      revision: z.int().min(1),
      step: z.int().min(0),
      state: z.enum(RELEASE_STATES),
      paused: z.boolean(),
    })
    .partial()
    .optional(),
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
  if (isFailure(reply))
    throw reply.error.code === "Conflict" ? errorOfFailure(reply) : refusedByActor(call.kind, call.name, reply);
  sendJson(call.response, 200, shownTo(call, resourceIn(reply)));
}

export function serveHistory(call: Call): void {
  sendJson(call.response, 200, { revisions: shownTo(call, fleetHistory(requireRecord(call) as RecordOf<"Fleet">)) });
}

/** A dry run of a Fleet can be asked what the write would do to its servers. */
export function withChangePlan(call: Call, { resource, before, after }: Written): Resource {
  if (after.kind !== "Fleet" || !isDryRun(call) || !flagOf(call.query, "explain")) return resource;
  const plan = describeChange(before?.kind === "Fleet" ? before.data : undefined, after.data);
  const annotations = { ...resource.metadata.annotations, [CHANGE_PLAN_ANNOTATION]: JSON.stringify(plan) };
  return { ...resource, metadata: { ...resource.metadata, annotations } };
}
