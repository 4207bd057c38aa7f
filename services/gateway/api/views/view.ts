import type { ObjectMeta, PrinterColumn, Resource, ResourceKind } from "../../../../protocol/resources/index.js";
import type { Row, Table } from "../../read-model/table.js";

export type Shown = { metadata: ObjectMeta };

/** One of Kubernetes' own kinds, worked out from the rows of one of Stadion's as they are read. */
export interface View {
  kind: string;
  /** What a field selector may name, beside the name and the namespace. */
  fields: string[];
  /** In place of its source's rows. */
  table?: Table<Row>;
  /** False for a row that the view leaves out. */
  has?(row: Row): boolean;
  /** `source` renders the row as its own kind, without what is hidden from this reader. */
  of(row: Row, source: () => Resource): Shown;
}

/** A view keeps its source's `kind`, so roles, hidden secrets, lists and watches treat the two alike. */
export interface ServedKind extends ResourceKind {
  view?: View;
}

export function shownKindOf({ kind, view }: ServedKind): string {
  return view?.kind ?? kind;
}

type Cells<Object> = Record<string, (object: Object) => string | number | undefined>;

/** Name, then the given columns, where Age is a date. */
export function columnsFor<Object extends Shown>(always: Cells<Object>, wide: Cells<Object> = {}): PrinterColumn[] {
  const cells: Cells<Object> = { Name: ({ metadata }) => metadata.name, ...always, ...wide };
  return Object.entries(cells).map(([name, cell]) => ({
    name,
    type: name === "Age" ? "date" : "string",
    priority: name in wide ? 1 : 0,
    description: "",
    cell: (object) => cell(object as Object) ?? "<none>",
  }));
}

export const createdAt = ({ metadata }: Shown): string | undefined => metadata.creationTimestamp;
