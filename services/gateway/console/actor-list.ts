import type { StoredRecord } from "../../../protocol/records/index.js";
import { shown } from "../../../protocol/resources/index.js";
import { badRequest } from "../http/status.js";
import { actorRowOf } from "./actor-row.js";
import { pageOf, textIn, type DataRequest } from "./data-request.js";
import { LISTED_KINDS, type ActorRow, type Page } from "../../../protocol/console.js";

export function listActors(request: DataRequest): Promise<Page<ActorRow>> {
  const { model } = request.context;
  const [namespace, fleet, set, state] = ["namespace", "fleet", "set", "state"].map((name) => textIn(request, name));
  const kind = LISTED_KINDS.find((each) => each === textIn(request, "kind"));
  if (!kind) throw badRequest(`kind is ${shown(textIn(request, "kind"))}: use ${LISTED_KINDS.join(", ")}`);
  if (kind === "Shard") {
    const shards = model.store.shards.table.rows.valuesArray().sort((left, right) => +left.name - +right.name);
    return pageOf(request, shards, ({ name, state, since, owner }) => {
      return { kind, namespace: "", name, state, since, note: owner && `run by ${owner}` };
    });
  }
  const matches = (record: StoredRecord): boolean =>
    record.name !== "" &&
    (!state || record.state === state) &&
    (!fleet || record.pool === fleet) &&
    (!set || (record.kind === "GameServer" && record.data.set === set));
  const rowOf = (record: StoredRecord): ActorRow => ({
    ...actorRowOf(record),
    revision: record.kind === "GameServer" ? model.setOf(record)?.data.routing?.revision : undefined,
  });
  return pageOf(request, model.list(kind, namespace) as Iterable<StoredRecord>, rowOf, matches);
}
