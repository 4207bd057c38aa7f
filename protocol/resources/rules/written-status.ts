/** The parts of a GameServer's status that a client may write. */
import { gameServerSpecSchema, gameServerStateSchema, type GameServer, type GameServerStatus } from "../game-server.js";
import { defaultCountersAndLists } from "../game-server-defaults.js";
import { canonicalJson, isJsonObject, type JsonObject } from "../json.js";
import type { Field } from "../problems.js";
import { conform, type FieldValidation } from "../shape.js";
import { checkSize } from "../size.js";
import { checkCountersAndLists } from "./game-server.js";

export type CountersAndLists = Pick<GameServerStatus, "counters" | "lists">;

const countersAndListsSchema = gameServerSpecSchema.pick({ counters: true, lists: true });

export function readRequestedState({ status }: JsonObject, at: Field): GameServerStatus["state"] | undefined {
  if (!isJsonObject(status) || !status.state) return undefined;
  return conform(gameServerStateSchema, status.state, at.child("status", "state"));
}

/** Leaving `counters` or `lists` out of a write is no change to it. */
export function changesOccupancy(written: CountersAndLists, stored: CountersAndLists | undefined): boolean {
  return (["counters", "lists"] as const).some(
    (key) => written[key] && canonicalJson(written[key]) !== canonicalJson(stored?.[key] ?? {}),
  );
}

/** The counters and lists of an update, if they are not the stored ones. */
export function readRequestedOccupancy(
  { status, metadata }: JsonObject,
  { status: stored }: GameServer,
  at: Field,
  fieldValidation: FieldValidation,
): CountersAndLists | undefined {
  if (!isJsonObject(status)) return undefined;
  const { counters, lists } = status;
  const here = at.child("status");
  const written = conform(countersAndListsSchema, { counters, lists }, here, fieldValidation);
  const occupancy = defaultCountersAndLists(written);
  if (!changesOccupancy(occupancy, stored)) return undefined;
  checkCountersAndLists(written, here);
  const after = { metadata, counters: stored?.counters, lists: stored?.lists, ...occupancy };
  return checkSize(after, here) ? occupancy : undefined;
}
