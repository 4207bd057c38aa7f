/** Where parcels lie in the store: games/NAMESPACE/SERVER/HOST/PARCEL/OBJECT. */
import { parcelId, type Parcel } from "../../../protocol/messages/host-files.js";

export const GAMES_FOLDER = "games/";

export function folderOfServer({ namespace, name }: Pick<Parcel["server"], "namespace" | "name">): string {
  return `${GAMES_FOLDER}${namespace}/${name}/`;
}

/** With the host in the key, no host can replace what another has stored, even when no record says whose it is. */
export function keyOf(host: string, parcel: Pick<Parcel, "server" | "match">, object: string): string {
  return `${folderOfServer(parcel.server)}${host}/${parcelId(parcel)}/${object}`;
}
