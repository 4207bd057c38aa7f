import type { Verb } from "../../../protocol/resources/index.js";
import { serveMatch, serveMatches } from "../history/routes.js";
import { serveMatchWatch } from "../history/watch.js";
import { sendJson } from "../http/messages.js";
import { metadataIn, objectIn } from "./body.js";
import type { Call, Handler } from "./call.js";
import { serveDelete, serveDeleteCollection } from "./delete.js";
import { serveGet, serveList } from "./list.js";
import { patchIn } from "./patch.js";
import { withChangePlan } from "./rollout.js";
import { afterSourceWritten } from "./source-users.js";
import { serveNodeWrite } from "./views/node-writes.js";
import { servePodDelete } from "./views/pod-writes.js";
import type { ServedKind } from "./views/view.js";
import { serveWatch } from "./watch.js";
import { create, update, type Written } from "./write.js";

async function sendWritten(call: Call, written: Written): Promise<void> {
  await afterSourceWritten(call, written.before, written.after);
  sendJson(call.response, written.before ? 200 : 201, {
    ...withChangePlan(call, written),
    apiVersion: call.kind.apiVersion,
  });
}

const VERBS: Record<Verb, Handler> = {
  get: serveGet,
  list: serveList,
  watch: serveWatch,
  delete: serveDelete,
  deletecollection: serveDeleteCollection,
  create: async (call) => sendWritten(call, await create(call, objectIn(call))),
  async update(call) {
    const object = objectIn(call);
    await sendWritten(call, await update(call, () => ({ object, basedOn: metadataIn(object).resourceVersion })));
  },
  async patch(call) {
    const { edit, ifAbsent } = patchIn(call);
    await sendWritten(call, await update(call, edit, ifAbsent));
  },
};

const VIEW_WRITES: Record<string, Partial<typeof VERBS>> = {
  Pod: { delete: servePodDelete },
  Node: { patch: serveNodeWrite, update: serveNodeWrite },
};

const MATCH_READS: Partial<typeof VERBS> = { get: serveMatch, list: serveMatches, watch: serveMatchWatch };

export function handlerFor({ kind, view }: ServedKind, verb: Verb): Handler {
  if (kind === "Match") return MATCH_READS[verb] as Handler;
  return (view && VIEW_WRITES[view.kind]?.[verb]) ?? VERBS[verb];
}
