import { formatAge, type Resource, type ResourceKind } from "../../../protocol/resources/index.js";
import { choiceOf, type Call } from "./call.js";
import { shownKindOf } from "./views/view.js";

const META_API_VERSION = "meta.k8s.io/v1";

/** How resources are shown: as they are, as the rows that kubectl prints, or as their metadata alone. */
export interface Form {
  /** A list's fields, except its items and its metadata. */
  head: object;
  itemsKey: "items" | "rows";
  /** True if a resource is shown as it is. */
  isWhole?: boolean;
  item(resource: Resource): object;
  /** The answer to a get, or the object of a watch event. */
  single(resource: Resource): object;
  bookmark(metadata: object): object;
}

function partial({ metadata }: { metadata: object }): object {
  return { kind: "PartialObjectMetadata", apiVersion: META_API_VERSION, metadata };
}

function tableForm({ columns }: ResourceKind, include: "Metadata" | "Object" | "None"): Form {
  const columnDefinitions = columns.map(({ name, type, description, priority }) => {
    return { name, type, format: name === "Name" ? "name" : "", description, priority };
  });
  const head = { kind: "Table", apiVersion: META_API_VERSION, columnDefinitions };
  const item = (resource: Resource): object => ({
    cells: columns.map((column) => {
      const cell = column.cell(resource);
      return column.type === "date" && typeof cell === "string" ? formatAge(Date.now() - Date.parse(cell)) : cell;
    }),
    object: include === "None" ? undefined : include === "Object" ? resource : partial(resource),
  });
  return {
    head,
    itemsKey: "rows",
    item,
    single: (resource) => ({
      ...head,
      metadata: { resourceVersion: resource.metadata.resourceVersion },
      rows: [item(resource)],
    }),
    bookmark: (metadata) => ({ ...head, metadata, rows: [] }),
  };
}

export function formOf({ request, query, kind }: Call): Form {
  const offers = (request.headers.accept ?? "").split(",").map((offer) => offer.split(";").map((part) => part.trim()));
  const offer = offers.find(
    ([type, ...rest]) =>
      type === "application/json" && (rest.includes("v=v1") || !rest.some((part) => part.startsWith("as="))),
  );
  if (offer?.includes("as=Table"))
    return tableForm(kind, choiceOf(query, "includeObject", ["Metadata", "Object", "None"]));
  if (offer?.some((part) => part.startsWith("as=PartialObjectMetadata"))) {
    const head = { kind: "PartialObjectMetadataList", apiVersion: META_API_VERSION };
    return { head, itemsKey: "items", item: partial, single: partial, bookmark: (metadata) => partial({ metadata }) };
  }
  const { apiVersion } = kind;
  return {
    head: { apiVersion, kind: `${shownKindOf(kind)}List` },
    itemsKey: "items",
    isWhole: true,
    item: (resource) => resource,
    single: (resource) => resource,
    bookmark: (metadata) => ({ apiVersion, kind: shownKindOf(kind), metadata }),
  };
}
