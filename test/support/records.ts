import type { RecordOf } from "../../protocol/records/index.js";

export function configMapRecord(name: string, text: string, version = 0): RecordOf<"ConfigMap"> {
  const data = { meta: { uid: `uid-${name}`, createdAt: 1, generation: 1 }, spec: { data: { text } } };
  return { kind: "ConfigMap", namespace: "default", name, pool: "", state: "", data, version, edited: version };
}
