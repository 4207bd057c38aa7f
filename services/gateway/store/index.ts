import { FolderStore } from "./folder-store.js";
import type { Store, StoreSettings } from "./store.js";

export type { Store, StoredObject, StoreSettings } from "./store.js";

/** Sends nothing yet, so a store that is away keeps no gateway from starting. */
export async function openStore(settings: StoreSettings): Promise<Store> {
  if ("folder" in settings) return FolderStore.open(settings.folder);
  // Loaded late, so that a server without a bucket stays small.
  const { S3Store } = await import("./s3-store.js");
  return new S3Store(settings);
}
