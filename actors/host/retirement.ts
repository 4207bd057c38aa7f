/**
 * Only the agent can tell that its host is empty, since records lag behind it. Once it has said so the Host commits to
 * `Stopping`, which nothing calls off, and dismisses it. When the agent has fallen silent, the Host and its credential go.
 */
import type { Address } from "../../protocol/addresses.js";
import type { HostHeartbeat, HostRetire } from "../../protocol/messages/index.js";
import type { HostData } from "../../protocol/records/index.js";
import { hostCredentialName, type HostSpec } from "../../protocol/resources/index.js";
import { send, type Effect, type Effects } from "../effects.js";
import type { Env, Got } from "../env.js";
import { afterUpdate } from "../metadata.js";

export const RETIRING: HostSpec = { unschedulable: true, drain: true, retire: true };

/** A retirement includes a drain, and is called off with it. */
export function withRetirement(before: HostSpec, written: HostSpec): HostSpec {
  const { retire, ...rest } = written;
  return retire && !(before.retire && written.drain === false) ? { ...written, ...RETIRING } : rest;
}

export function isMeant({ meta }: HostData, { uid = meta.uid }: HostRetire): boolean {
  return uid === meta.uid;
}

export function begin(host: HostData): Partial<HostData> {
  return host.spec.retire ? {} : afterUpdate(host, { meta: host.meta, spec: { ...host.spec, ...RETIRING } });
}

export function numberOf({ meta, spec }: HostData): number | undefined {
  return spec.retire ? meta.generation : undefined;
}

export function isEmpty(host: HostData, { retirement }: HostHeartbeat): boolean {
  return retirement?.waitsFor === "nothing" && retirement.number === numberOf(host);
}

export function dismiss(_host: HostData, { heartbeat: { session, retirement }, env }: Got<"host.heard">): Effect {
  return { type: "answerClaim", host: env.self.name, verdict: { session, retired: retirement?.number ?? 0 } };
}

function credentialOf({ self }: Env): Address {
  return { kind: "Credential", namespace: "", name: hostCredentialName(self.name) };
}

export function askForCredential({ revoking }: HostData, env: Env): Effects {
  return revoking ? [send(credentialOf(env), { type: "record.get" })] : [];
}

/** One with another uid belongs to a machine that has joined under the name since. */
export function noteCredential({ revoking }: HostData, { record }: Got<"record.found">): Partial<HostData> {
  const uid = record?.kind === "Credential" ? record.data.meta.uid : undefined;
  if (!revoking || uid === undefined || uid !== (revoking.uid ?? uid)) return { revoking: undefined };
  return revoking.uid ? {} : { revoking: { uid } };
}

export function revoke({ revoking }: HostData, env: Env): Effects {
  const uid = revoking?.uid;
  if (!uid) return [];
  const write = { writeId: `retire-${uid}`, by: `retirement:${env.self.name}`, uid };
  return [send(credentialOf(env), { type: "api.delete", ...write })];
}
