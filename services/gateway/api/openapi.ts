import { createHash } from "node:crypto";
import protobuf from "protobufjs";
import { openApiSchemaOf, type ResourceKind, type Verb } from "../../../protocol/resources/index.js";
import { versionInfo } from "./discovery.js";
import { PATCH_TYPES } from "./patch.js";
import { OWN_KINDS, rootOf } from "./paths.js";

export interface Document {
  type: string;
  body: string | Uint8Array;
}

const V3 = "/openapi/v3";
const V2_PROTOBUF = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";
const API_VERSIONS = [...new Set(OWN_KINDS.map(({ apiVersion }) => apiVersion))];
const TITLE = "Stadion";

// kubectl leaves validation to the server only if it finds fieldValidation on a kind's patch.
const WRITE_QUERY = ["dryRun", "fieldManager", "fieldValidation"];
const SELECTORS = ["labelSelector", "fieldSelector"];

const OPERATIONS: { verb: Verb; method: string; isNamed: boolean; query: string[]; bodyTypes?: string[] }[] = [
  {
    verb: "list",
    method: "get",
    isNamed: false,
    query: [...SELECTORS, "limit", "continue", "resourceVersion", "watch"],
  },
  { verb: "create", method: "post", isNamed: false, query: WRITE_QUERY, bodyTypes: ["application/json"] },
  { verb: "deletecollection", method: "delete", isNamed: false, query: [...SELECTORS, "dryRun"] },
  { verb: "get", method: "get", isNamed: true, query: [] },
  { verb: "update", method: "put", isNamed: true, query: WRITE_QUERY, bodyTypes: ["application/json"] },
  { verb: "patch", method: "patch", isNamed: true, query: [...WRITE_QUERY, "force"], bodyTypes: PATCH_TYPES },
  { verb: "delete", method: "delete", isNamed: true, query: ["dryRun", "gracePeriodSeconds"] },
];

function schemaName({ group, version, kind }: ResourceKind): string {
  return [...(group || "core").split(".").reverse(), version, kind].join(".");
}

function pathsOf(served: ResourceKind): [string, object][] {
  const { group, version, kind, apiVersion, namespaced, plural, verbs } = served;
  const resource = { $ref: `#/components/schemas/${schemaName(served)}` };
  const list = { type: "object", properties: { items: { type: "array", items: resource } } };
  const parameter = (name: string, place: string): object => ({
    name,
    in: place,
    required: place === "path",
    schema: { type: "string" },
  });
  const content = (types: string[], schema: object): object =>
    Object.fromEntries(types.map((type) => [type, { schema }]));

  return [false, true].map((isNamed) => {
    const path = `${rootOf(apiVersion)}${namespaced ? "/namespaces/{namespace}" : ""}/${plural}${isNamed ? "/{name}" : ""}`;
    const operations = OPERATIONS.filter((each) => each.isNamed === isNamed && verbs.includes(each.verb)).map(
      ({ verb, method, query, bodyTypes }) =>
        [
          method,
          {
            operationId: `${verb}${kind}`,
            parameters: query.map((name) => parameter(name, "query")),
            requestBody: bodyTypes && { required: true, content: content(bodyTypes, verb === "patch" ? {} : resource) },
            responses: {
              [verb === "create" ? 201 : 200]: {
                description: "Done.",
                content: content(["application/json"], verb === "list" ? list : method === "delete" ? {} : resource),
              },
            },
            "x-kubernetes-action": verb === "list" || verb === "deletecollection" ? verb : method,
            "x-kubernetes-group-version-kind": { group, version, kind },
          },
        ] as const,
    );
    const parameters = [...path.matchAll(/\{(\w+)\}/g)].map(([, name = ""]) => parameter(name, "path"));
    return [path, { ...Object.fromEntries(operations), parameters }];
  });
}

const documents = new Map<string, string>();

function groupDocument(apiVersion: string): string {
  const kinds = OWN_KINDS.filter((kind) => kind.apiVersion === apiVersion);
  const schemaOf = ({ group, version, kind }: ResourceKind): object => ({
    ...openApiSchemaOf(kind),
    "x-kubernetes-group-version-kind": [{ group, version, kind }],
  });
  const document =
    documents.get(apiVersion) ??
    JSON.stringify({
      openapi: "3.0.0",
      info: { title: TITLE, version: versionInfo().gitVersion },
      paths: Object.fromEntries(kinds.flatMap(pathsOf)),
      components: { schemas: Object.fromEntries(kinds.map((kind) => [schemaName(kind), schemaOf(kind)])) },
    });
  documents.set(apiVersion, document);
  return document;
}

function indexDocument(): string {
  const paths = API_VERSIONS.map((apiVersion) => {
    const hash = createHash("sha256").update(groupDocument(apiVersion)).digest("hex");
    return [rootOf(apiVersion).slice(1), { serverRelativeURL: `${V3}${rootOf(apiVersion)}?hash=${hash}` }] as const;
  });
  return JSON.stringify({ paths: Object.fromEntries(paths) });
}

/** kubectl fetches version 2 for some commands and fails without it. One with no schemas leaves the checks to the server. */
function emptyVersion2(accept: string): Document {
  const { gitVersion: version } = versionInfo();
  if (!accept.includes("protobuf")) {
    return {
      type: "application/json",
      body: JSON.stringify({ swagger: "2.0", info: { title: TITLE, version }, paths: {} }),
    };
  }
  const field = (number: number): number => (number << 3) | 2;
  const writer = protobuf.Writer.create().uint32(field(1)).string("2.0");
  writer.uint32(field(2)).fork().uint32(field(1)).string(TITLE).uint32(field(2)).string(version).ldelim();
  return { type: V2_PROTOBUF, body: writer.finish() };
}

export function openApiDocument(path: string, accept: string): Document | undefined {
  if (path === "/openapi/v2") return emptyVersion2(accept);
  if (path === V3) return { type: "application/json", body: indexDocument() };
  const apiVersion = API_VERSIONS.find((each) => path === V3 + rootOf(each));
  return apiVersion === undefined ? undefined : { type: "application/json", body: groupDocument(apiVersion) };
}
