import type { Labels, OwnerReference } from "../resources/index.js";

/** The metadata that a client may write. */
export interface WritableMeta {
  labels?: Labels;
  annotations?: Labels;
  ownerReferences?: OwnerReference[];
  /** Kept for server-side apply, and never read by an actor. */
  managedFields?: unknown[];
}

/** Times in records are Unix milliseconds. */
export interface StoredMeta extends WritableMeta {
  uid: string;
  createdAt: number;
  deletedAt?: number;
  /** Rises with each change of spec. */
  generation: number;
  generateName?: string;
}

/** A decision or a wait, explained: programs match on `code`, people read `message`. */
export interface Reason {
  code: string;
  message: string;
}
