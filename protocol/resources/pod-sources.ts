/** What a Pod template needs from the cluster. */

import type { GameServerSpec } from "./game-server.js";
import { canonicalJson } from "./json.js";
import type { Container, PodSpec } from "./pod.js";
import type { Projection, Volume } from "./pod-volumes.js";

export type SourceKind = "Secret" | "ConfigMap";

export interface SourceReference {
  kind: SourceKind;
  name: string;
  /** True if every use of it is optional. */
  optional: boolean;
}

/** In the order in which they start. */
export function everyContainer({ containers, initContainers = [] }: PodSpec): Container[] {
  return [...initContainers, ...containers];
}

/** Every Secret and ConfigMap that the template names, each once. */
export function sourcesOf(pod: PodSpec): SourceReference[] {
  const { volumes = [], imagePullSecrets = [] } = pod;
  const sources = new Map<string, SourceReference>();
  const add = (kind: SourceKind, { name, optional = false }: { name?: string; optional?: boolean } = {}): void => {
    const key = `${kind}/${name}`;
    if (name) sources.set(key, { kind, name, optional: optional && sources.get(key)?.optional !== false });
  };
  for (const { env = [], envFrom = [] } of everyContainer(pod)) {
    for (const { valueFrom } of env) {
      add("Secret", valueFrom?.secretKeyRef);
      add("ConfigMap", valueFrom?.configMapKeyRef);
    }
    for (const { secretRef, configMapRef } of envFrom) {
      add("Secret", secretRef);
      add("ConfigMap", configMapRef);
    }
  }
  for (const { secret, configMap } of volumes.flatMap(projectionsOf)) {
    add("Secret", secret);
    add("ConfigMap", configMap);
  }
  // As in Kubernetes, a pull is tried without one that is missing.
  for (const { name } of imagePullSecrets) add("Secret", { name, optional: true });
  return [...sources.values()];
}

/** With the Secret of the build's download, which never reaches the game. Its host may read these and no others. */
export function sourcesOfServer({ artifact, template }: GameServerSpec): SourceReference[] {
  const name = artifact?.secretRef?.name;
  const ofPod = sourcesOf(template.spec);
  return name
    ? [
        { kind: "Secret", name, optional: false },
        ...ofPod.filter((each) => each.kind !== "Secret" || each.name !== name),
      ]
    : ofPod;
}

/** The parts of a volume whose files the host writes. A `secret` volume is a projection of one Secret, and so on. */
export function projectionsOf({ secret, configMap, downwardAPI, projected }: Volume): Projection[] {
  const own = { secret: secret && { ...secret, name: secret.secretName }, configMap, downwardAPI };
  return (secret ?? configMap ?? downwardAPI) ? [own] : (projected?.sources ?? []);
}

/** False for a Secret that only pulls images: a running server holds nothing of it that could go stale. */
export function reachesGame(pod: PodSpec, { kind, name }: { kind: SourceKind; name: string }): boolean {
  return sourcesOf({ ...pod, imagePullSecrets: [] }).some((each) => each.kind === kind && each.name === name);
}

export function configMapsOf(pod: PodSpec): SourceReference[] {
  return sourcesOf(pod).filter(({ kind }) => kind === "ConfigMap");
}

/** What a server gets of a Secret or a ConfigMap, as text to compare. */
export function sourceValues({ data = {}, binaryData = {} }: { data?: unknown; binaryData?: unknown }): string {
  return canonicalJson({ data, binaryData });
}
