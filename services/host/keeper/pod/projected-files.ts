/** The files of a volume that the host fills: from Secrets, ConfigMaps and the server's own fields. */
import type { Projection, Volume } from "../../../../protocol/resources/pod-volumes.js";
import { projectionsOf } from "../../../../protocol/resources/pod-sources.js";
import {
  fieldValue,
  podMetadata,
  resourceValue,
  sourceData,
  sourceValue,
  type EnvironmentContext,
} from "./environment.js";

const DEFAULT_FILE_MODE = 0o644;

interface ProjectedFile {
  path: string;
  content: Buffer | string;
  mode?: number;
}

function keyFiles(
  context: EnvironmentContext,
  kind: "Secret" | "ConfigMap",
  source: Projection["secret"],
): ProjectedFile[] {
  if (!source) return [];
  const everyKey = Object.keys(sourceData(context, kind, source) ?? {}).map((key) => ({
    key,
    path: key,
    mode: undefined,
  }));
  return (source.items?.length ? source.items : everyKey).flatMap(({ key = "", path = "", mode }) => {
    const content = sourceValue(context, kind, { ...source, key });
    return content ? { path, content, mode } : [];
  });
}

function fieldText(context: EnvironmentContext, fieldPath: string): string {
  const [, map] = /^metadata\.(labels|annotations)$/.exec(fieldPath) ?? [];
  if (map !== "labels" && map !== "annotations") return fieldValue(context, fieldPath);
  const lines = Object.entries(podMetadata(context, map)).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  return lines.sort().join("\n");
}

function fieldFiles(context: EnvironmentContext, source: Projection["downwardAPI"]): ProjectedFile[] {
  return (source?.items ?? []).map(({ path = "", mode, fieldRef, resourceFieldRef: reference }) => {
    const content = reference
      ? resourceValue(context, { name: "" }, { resource: "", ...reference })
      : fieldText(context, fieldRef?.fieldPath ?? "");
    return { path, content, mode };
  });
}

export function projectedFiles(context: EnvironmentContext, volume: Volume): Required<ProjectedFile>[] {
  const { defaultMode = DEFAULT_FILE_MODE } =
    volume.secret ?? volume.configMap ?? volume.downwardAPI ?? volume.projected ?? {};
  return projectionsOf(volume)
    .flatMap(({ secret, configMap, downwardAPI }) => [
      ...keyFiles(context, "Secret", secret),
      ...keyFiles(context, "ConfigMap", configMap),
      ...fieldFiles(context, downwardAPI),
    ])
    .map((file) => ({ ...file, mode: (file.mode ?? defaultMode) & 0o777 }));
}
