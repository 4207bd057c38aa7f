import { Document, Scalar, visit } from "yaml";
import { canonicalJson } from "../../../protocol/resources/json.js";
import type { ObjectMeta } from "../../../protocol/resources/index.js";
import type { OutputFormat } from "./options.js";
import { escapeUnprintable, print } from "../../lib/terminal/terminal.js";

export interface ApiObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

export function isData(format: OutputFormat | undefined): format is "json" | "yaml" {
  return format === "json" || format === "yaml";
}

/** Laid out as kubectl lays it out: sorted keys, four spaces in JSON, and YAML that a 1.1 reader reads the same. */
export function formatData(value: unknown, format: "json" | "yaml"): string {
  const sorted: unknown = JSON.parse(canonicalJson(value));
  return escapeUnprintable(format === "json" ? JSON.stringify(sorted, null, 4) : toYaml(sorted));
}

function toYaml(value: unknown): string {
  const document = new Document(value, { compat: "yaml-1.1" });
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value !== "string") return;
      // An escape means something only between double quotes, and a block of nothing but blanks reads back changed.
      const needsQuotes = escapeUnprintable(node.value) !== node.value || /^\s+$/.test(node.value);
      if (needsQuotes) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return document.toString({ indentSeq: false, lineWidth: 0, doubleQuotedAsJSON: true }).replace(/\n$/, "");
}

export function printData(value: unknown, format: "json" | "yaml"): void {
  print(formatData(value, format));
}

/** `fleet.agones.dev/arena`. */
export function qualifiedName({ apiVersion, kind, metadata }: ApiObject): string {
  const group = apiVersion.includes("/") ? `.${apiVersion.split("/")[0]}` : "";
  const name = metadata.name || metadata.generateName;
  return `${kind.toLowerCase()}${group}${name ? `/${name}` : ""}`;
}

function withoutManagedFields(object: ApiObject): ApiObject {
  return { ...object, metadata: { ...object.metadata, managedFields: undefined } };
}

export function printObject(object: ApiObject, format: "json" | "yaml" | "name"): void {
  if (format === "name") print(qualifiedName(object));
  else printData(withoutManagedFields(object), format);
}

export function printList(objects: ApiObject[], format: "json" | "yaml" | "name"): void {
  if (format === "name") return objects.forEach((object) => printObject(object, format));
  const items = objects.map(withoutManagedFields);
  printData({ apiVersion: "v1", kind: "List", items, metadata: { resourceVersion: "" } }, format);
}

/** What a write did: the object, if -o asks for it, and otherwise a line such as `fleet.agones.dev/arena scaled`. */
export function printOutcome(object: ApiObject, outcome: string, format: OutputFormat | undefined): void {
  if (format === undefined || format === "wide") print(`${qualifiedName(object)} ${outcome}`);
  else printObject(object, format);
}
