import type { Credential } from "../cluster.js";
import type { ConfigMap, Namespace, Secret } from "../core.js";
import { changedField } from "../identity.js";
import { mapValues } from "../json.js";
import type { Field } from "../problems.js";
import { checkDnsLabel, checkSha256, isBase64, type RuleContext } from "./common.js";

type Data = Record<string, string> | undefined;

function checkKeys(data: Data, at: Field): void {
  for (const key of Object.keys(data ?? {})) {
    if (/^[-\w.]{1,253}$/.test(key) && key !== "." && !key.startsWith("..")) continue;
    at.entry(key).invalid(key, "a key must consist of letters, digits, '-', '_' or '.'", "rename it");
  }
}

function checkBase64(data: Data, at: Field, plainField: string): void {
  checkKeys(data, at);
  for (const [key, value] of Object.entries(data ?? {})) {
    if (!isBase64(value))
      at.entry(key).secret().invalid(value, "must be base64", `encode it, or put it under ${plainField}`);
  }
}

function checkImmutable(next: Secret | ConfigMap, { at, previous }: RuleContext<Secret | ConfigMap>): void {
  if (!previous?.immutable) return;
  const change = changedField({ ...previous, metadata: {} }, { ...next, metadata: {} }, at);
  change?.forbidden(
    undefined,
    "field is immutable when `immutable` is set",
    `delete the ${next.kind} and create it again`,
  );
}

function toBase64(text: string): string {
  return btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));
}

export function admitSecret({ stringData, ...written }: Secret, context: RuleContext<Secret>): Secret {
  checkBase64(written.data, context.at.child("data"), "stringData");
  checkKeys(stringData, context.at.child("stringData"));
  const secret = stringData ? { ...written, data: { ...written.data, ...mapValues(stringData, toBase64) } } : written;
  checkImmutable(secret, context);
  return secret;
}

export function admitConfigMap(configMap: ConfigMap, context: RuleContext<ConfigMap>): ConfigMap {
  checkKeys(configMap.data, context.at.child("data"));
  checkBase64(configMap.binaryData, context.at.child("binaryData"), "data");
  checkImmutable(configMap, context);
  return configMap;
}

export function admitNamespace(namespace: Namespace, { at }: RuleContext<Namespace>): Namespace {
  const { name } = namespace.metadata;
  if (name.includes(".")) at.child("metadata", "name").invalid(name, "must not contain dots", "use '-' in their place");
  return namespace;
}

export function admitCredential(credential: Credential, { at }: RuleContext<Credential>): Credential {
  const { tokenSha256, namespaces } = credential.spec;
  // Hidden, because the likely slip is to paste the token itself.
  checkSha256(
    tokenSha256,
    at.child("spec", "tokenSha256").secret(),
    "let `stadion credential create` make the credential",
  );
  namespaces?.forEach((name, index) => checkDnsLabel(name, at.child("spec", "namespaces", index)));
  return credential;
}
