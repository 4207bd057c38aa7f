import protobuf from "protobufjs";
import type { JsonObject } from "../../../protocol/resources/index.js";
import { ApiError, badRequest } from "../http/status.js";

export const PROTOBUF_TYPE = "application/vnd.kubernetes.protobuf";
const MAGIC = Buffer.from("k8s\0");

// Only the fields that Stadion keeps. A map is read as its entries, so that `__proto__` is just a key.
const { root } = protobuf.parse(`
  syntax = "proto2";
  message Type { optional string apiVersion = 1; optional string kind = 2; }
  message Envelope { optional Type type = 1; optional bytes raw = 2; }
  message Text { optional string key = 1; optional string value = 2; }
  message Bytes { optional string key = 1; optional bytes value = 2; }
  message Owner {
    optional string kind = 1; optional string name = 3; optional string uid = 4; optional string apiVersion = 5;
    optional bool controller = 6; optional bool blockOwnerDeletion = 7;
  }
  message Metadata {
    optional string name = 1; optional string generateName = 2; optional string namespace = 3;
    optional string uid = 5; optional string resourceVersion = 6;
    repeated Text labels = 11; repeated Text annotations = 12; repeated Owner ownerReferences = 13;
  }
  message Namespace { optional Metadata metadata = 1; }
  message ServiceAccount { optional Metadata metadata = 1; }
  message Role { optional Metadata metadata = 1; }
  message RoleBinding { optional Metadata metadata = 1; }
  message Secret {
    optional Metadata metadata = 1; repeated Bytes data = 2; optional string type = 3;
    repeated Text stringData = 4; optional bool immutable = 5;
  }
  message ConfigMap {
    optional Metadata metadata = 1; repeated Text data = 2; repeated Bytes binaryData = 3; optional bool immutable = 4;
  }
  message Attributes {
    optional string namespace = 1; optional string verb = 2; optional string group = 3;
    optional string resource = 5; optional string subresource = 6; optional string name = 7;
  }
  message PathAttributes { optional string path = 1; optional string verb = 2; }
  message AccessSpec { optional Attributes resourceAttributes = 1; optional PathAttributes nonResourceAttributes = 2; }
  message SelfSubjectAccessReview { optional AccessSpec spec = 2; }
  message RulesSpec { optional string namespace = 1; }
  message SelfSubjectRulesReview { optional RulesSpec spec = 2; }
  message SelfSubjectReview {}
  message Eviction { optional DeleteOptions deleteOptions = 2; }
  message Preconditions { optional string uid = 1; optional string resourceVersion = 2; }
  message DeleteOptions {
    optional int64 gracePeriodSeconds = 1; optional Preconditions preconditions = 2;
    optional bool orphanDependents = 3; optional string propagationPolicy = 4; repeated string dryRun = 5;
  }
`);

const KINDS = [
  "Namespace",
  "Secret",
  "ConfigMap",
  "ServiceAccount",
  "Role",
  "RoleBinding",
  "DeleteOptions",
  "Eviction",
  "SelfSubjectAccessReview",
  "SelfSubjectRulesReview",
  "SelfSubjectReview",
];
const MAPS = ["labels", "annotations", "data", "stringData", "binaryData"];

function decodeAs(type: string, bytes: Uint8Array, options: protobuf.IConversionOptions = {}): JsonObject {
  try {
    const message = root.lookupType(type);
    return message.toObject(message.decode(bytes), options);
  } catch {
    throw badRequest("the body is not valid protobuf: send it again, or as JSON");
  }
}

/** Go writes every text field, set or not. */
function asJson(object: JsonObject): JsonObject {
  const fields = Object.entries(object).filter(([, value]) => value !== "");
  return Object.fromEntries(
    fields.map(([name, value]) => {
      if (name === "metadata") return [name, asJson(value as JsonObject)];
      if (!MAPS.includes(name)) return [name, value];
      const entries = value as { key?: string; value?: string }[];
      return [name, Object.fromEntries(entries.map((entry) => [entry.key ?? "", entry.value ?? ""]))];
    }),
  );
}

/** Kubernetes' typed clients, kubectl among them, send its built-in kinds in this form. */
export function decodeProtobuf(body: Buffer): JsonObject {
  if (!body.subarray(0, MAGIC.length).equals(MAGIC)) throw badRequest("the body is not Kubernetes protobuf: send JSON");
  const { type = {}, raw = new Uint8Array() } = decodeAs("Envelope", body.subarray(MAGIC.length)) as {
    type?: { kind?: string };
    raw?: Uint8Array;
  };
  if (type.kind === undefined || !KINDS.includes(type.kind)) {
    throw new ApiError(415, "UnsupportedMediaType", `only ${KINDS.join(", ")} may be sent as protobuf: send JSON`);
  }
  return { ...type, ...asJson(decodeAs(type.kind, raw, { bytes: String, longs: Number })) };
}
