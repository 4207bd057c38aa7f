import type { CredentialSpec } from "../resources/index.js";
import type { RecordOf } from "./record.js";

export function specOfCredential(credential: RecordOf<"Credential">): CredentialSpec {
  return credential.data.spec["spec"] as CredentialSpec;
}

/** A time that cannot be read counts as past. */
export function hasExpired({ expiresAt }: CredentialSpec, now: number): boolean {
  return expiresAt !== undefined && !(Date.parse(expiresAt) > now);
}
