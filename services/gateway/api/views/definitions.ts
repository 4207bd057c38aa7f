/** The CustomResourceDefinitions by which tools learn that a kind is installed. They never change. */
import { findKind, openApiSchemaOf, RESOURCE_KINDS, type ResourceKind } from "../../../../protocol/resources/index.js";
import { Table, type Row } from "../../read-model/table.js";
import type { Shown } from "./view.js";

export const DEFINITIONS = new Table<Row>(1);
// As in Agones, an allocation has none: it is never stored.
for (const { group, plural } of RESOURCE_KINDS.filter(({ group, verbs }) => group && verbs.includes("list")))
  DEFINITIONS.change({ version: 1, after: { namespace: "", name: `${plural}.${group}`, version: 1 } });
DEFINITIONS.history.open(0);

interface Definition extends Shown {
  apiVersion: string;
  kind: string;
  spec: { group: string; names: { kind: string }; scope: string; versions: object[] };
  status: object;
}

export function definitionOf({ name }: Row): Definition {
  const served = findKind(name) as ResourceKind;
  const { group, version, kind, plural, singular, shortNames, namespaced } = served;
  const names = { kind, listKind: `${kind}List`, plural, singular, shortNames };
  const { "x-kubernetes-group-version-kind": _gvk, ...openAPIV3Schema } = openApiSchemaOf(served);
  const subresources = {
    ...(served.subresources.includes("status") && { status: {} }),
    ...(served.subresources.includes("scale") && {
      scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" },
    }),
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name, uid: `definition-${name}`, resourceVersion: "1", generation: 1 },
    spec: {
      group,
      names,
      scope: namespaced ? "Namespaced" : "Cluster",
      versions: [{ name: version, served: true, storage: true, schema: { openAPIV3Schema }, subresources }],
    },
    status: {
      acceptedNames: names,
      storedVersions: [version],
      conditions: ["NamesAccepted", "Established"].map((type) => ({ type, status: "True", reason: "BuiltIn" })),
    },
  };
}
