/** Finds what was kept of a server or a match, in the store or still on its host. */
import { StadionError } from "../../../protocol/errors.js";
import {
  PARCEL_INDEX,
  PARCEL_INDEX_BYTES_MAX,
  PARCELS_READ_MAX,
  parcelId,
  parcelSchema,
  type Parcel,
} from "../../../protocol/messages/host-files.js";
import type { GatewayContext } from "../context.js";
import type { Store, StoredObject } from "../store/index.js";
import { askHost } from "./host-channel.js";
import { folderOfServer, keyOf } from "./keys.js";

/** Of one server's name. It bounds the time of a search for one that has played very many matches. */
const LISTED_MAX = 50_000;

export interface Wanted {
  namespace: string;
  /** The server's. Without `uid` or `match`, the latest of that name is meant. */
  name: string;
  uid?: string;
  match?: string;
  /** Absent if no record says where it ran. */
  host?: string;
}

export interface Kept {
  parcel: Parcel;
  read(object: string): Promise<AsyncIterable<Uint8Array>>;
}

export interface Findings {
  /** Parts of one server, in their order. */
  kept: Kept[];
  /** Whoever could not be asked. */
  problems: string[];
}

/** A host wrote it, so it is checked like any message. */
async function readIndex(store: Store, key: string): Promise<Kept[]> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of ((await store.read(key)) ?? []) as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > PARCEL_INDEX_BYTES_MAX) return [];
    chunks.push(chunk);
  }
  const read: Kept["read"] = async (object) => {
    const content = await store.read(key.slice(0, -PARCEL_INDEX.length) + object);
    if (!content) throw new StadionError("NotFound", `it is no longer in the store ${store.shownAs}`);
    return content;
  };
  try {
    return [{ parcel: parcelSchema.parse(JSON.parse(Buffer.concat(chunks).toString())), read }];
  } catch {
    return [];
  }
}

async function inStore(store: Store, { namespace, name, match, host }: Wanted): Promise<Kept[]> {
  const server = { namespace, name, uid: "" };
  if (match && host) return readIndex(store, keyOf(host, { server, match }, PARCEL_INDEX));
  const indexes: StoredObject[] = [];
  const suffix = `${match ? `/${parcelId({ server, match })}` : ""}/${PARCEL_INDEX}`;
  let listed = 0;
  for await (const object of store.list(folderOfServer(server) + (host ? `${host}/` : ""))) {
    if (object.key.endsWith(suffix)) indexes.push(object);
    if (++listed === LISTED_MAX) break;
  }
  const latest = indexes.sort((left, right) => left.modifiedAt - right.modifiedAt).slice(-PARCELS_READ_MAX);
  return (await Promise.all(latest.map(({ key }) => readIndex(store, key)))).flat();
}

async function onHost({ nats }: GatewayContext, host: string, { namespace, name, match }: Wanted): Promise<Kept[]> {
  const { parcels } = await askHost<{ parcels: unknown[] }>(nats, host, { type: "parcels", namespace, name, match });
  async function* content({ server: { uid }, number }: Parcel, object: string): AsyncGenerator<Uint8Array> {
    for (let offset = 0; ;) {
      const { data } = await askHost<{ data: Uint8Array }>(nats, host, { type: "read", uid, number, object, offset });
      if (data.length === 0) return;
      offset += data.length;
      yield data;
    }
  }
  return parcels
    .flatMap((each) => parcelSchema.safeParse(each).data ?? [])
    .map((parcel) => ({ parcel, read: async (object) => content(parcel, object) }));
}

/** Of each part the latest packing, and the store's if both have it. */
function partsOfOneServer(found: Kept[], { uid, match }: Wanted): Kept[] {
  const fitting = found
    .filter(
      ({ parcel }) => (uid ?? parcel.server.uid) === parcel.server.uid && (match ?? parcel.match) === parcel.match,
    )
    .sort((left, right) => left.parcel.packedAt - right.parcel.packedAt);
  const latest = fitting.at(-1)?.parcel.server.uid;
  const byNumber = new Map<number, Kept>();
  for (const kept of fitting.filter(({ parcel }) => parcel.server.uid === latest))
    if (byNumber.get(kept.parcel.number)?.parcel.ending === undefined) byNumber.set(kept.parcel.number, kept);
  return [...byNumber.values()].sort((left, right) => left.parcel.number - right.parcel.number);
}

/** The store is asked first: a host keeps a parcel for a moment after it has stored it, so none is missed on its way. */
export async function findParcels(context: GatewayContext, wanted: Wanted): Promise<Findings> {
  const problems: string[] = [];
  const orNothing = (error: unknown): Kept[] => {
    if (!(error instanceof StadionError)) throw error;
    if (error.code === "Unavailable") problems.push(error.message);
    return [];
  };
  const stored = context.store ? await inStore(context.store, wanted).catch(orNothing) : [];
  const isComplete = wanted.match !== undefined && stored[0]?.parcel.ending !== undefined;
  const hosts = [...context.model.list("Host")].filter(({ name }) => !isComplete && (wanted.host ?? name) === name);
  const spooled = await Promise.all(hosts.map(({ name }) => onHost(context, name, wanted).catch(orNothing)));
  return { kept: partsOfOneServer([...stored, ...spooled.flat()], wanted), problems };
}

/** `missing` says what was not found. */
export function notKept({ store }: GatewayContext, missing: string, problems: string[]): StadionError {
  const rule = store ? "" : "; the cluster has no --store, so logs and files stay on their host, for 24 hours at most";
  if (problems.length === 0) return new StadionError("NotFound", missing + rule);
  return new StadionError("Unavailable", `${missing}, but ${problems.slice(0, 3).join(", and ")}${rule}`);
}
