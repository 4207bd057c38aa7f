import { getOwn, valueAt } from "./json.js";
import { labelKeyError, labelValueError } from "./labels.js";
import { SELECTOR_LENGTH_MAX } from "./limits.js";
import type { LabelRequirement, Labels, LabelSelector } from "./metadata.js";

export type ParsedSelector<Selector> = { ok: true; selector: Selector } | { ok: false; message: string };

function meets({ key, operator, values }: LabelRequirement, labels: Labels | undefined): boolean {
  const value = getOwn(labels, key);
  if (operator === "Exists") return value !== undefined;
  if (operator === "DoesNotExist") return value === undefined;
  return (value !== undefined && values !== undefined && values.includes(value)) === (operator === "In");
}

/** An empty selector matches everything. */
export function matchesLabels({ matchLabels, matchExpressions }: LabelSelector, labels: Labels | undefined): boolean {
  for (const key in matchLabels) if (labels?.[key] !== matchLabels[key]) return false;
  return matchExpressions === undefined || matchExpressions.every((requirement) => meets(requirement, labels));
}

/** `key>3` and `key<3`, which only a selector in text can say. */
interface LabelBound {
  key: string;
  operator: ">" | "<";
  bound: bigint;
}
export type LabelQuery = LabelSelector & { bounds?: LabelBound[] };

const WHOLE_NUMBER = /^\d+$/;

export function matchesLabelQuery(query: LabelQuery, labels: Labels | undefined): boolean {
  const isWithin = ({ key, operator, bound }: LabelBound): boolean => {
    const value = getOwn(labels, key) ?? "";
    return WHOLE_NUMBER.test(value) && (operator === ">" ? BigInt(value) > bound : BigInt(value) < bound);
  };
  return matchesLabels(query, labels) && (query.bounds?.every(isWithin) ?? true);
}

function refuse(what: string, text: string, why: string): { ok: false; message: string } {
  const shown = text.length > 100 ? `${text.slice(0, 100)}…` : text;
  return { ok: false, message: `invalid ${what} selector ${JSON.stringify(shown)}: ${why}` };
}

const TOO_LONG = `it is longer than ${SELECTOR_LENGTH_MAX} characters`;

function splitOutsideBrackets(text: string): string[] {
  const terms = [""];
  let inside = false;
  for (const character of text) {
    if (character === "(" || character === ")") inside = character === "(";
    if (character === "," && !inside) terms.push("");
    else terms[terms.length - 1] += character;
  }
  return terms;
}

function parseRequirement(term: string): LabelRequirement | LabelBound | undefined {
  const [, negation, key = "", rest = ""] = /^(!?)\s*([^\s=!()<>]*)\s*(.*)$/s.exec(term) ?? [];
  if (rest === "") return { key, operator: negation ? "DoesNotExist" : "Exists" };
  const [, operator, bound = ""] = /^([<>])\s*(\d{1,19})$/.exec(rest) ?? [];
  if (!negation && (operator === "<" || operator === ">")) return { key, operator, bound: BigInt(bound) };
  const [, sign, value = ""] = /^(==|=|!=)(.*)$/s.exec(rest) ?? [];
  const [, word, list = ""] = /^(in|notin)\s*\(([^()]*)\)$/.exec(rest) ?? [];
  if (negation || !(sign ?? word)) return undefined;
  const values = (sign ? [value] : list.split(",")).map((each) => each.trim());
  return { key, operator: sign === "!=" || word === "notin" ? "NotIn" : "In", values };
}

/** Reads what `kubectl -l` takes: `a=b,c!=d,e in (f,g),h notin (i),j,!k,l>1`. */
export function parseLabelSelector(text: string): ParsedSelector<LabelQuery> {
  if (text.length > SELECTOR_LENGTH_MAX) return refuse("label", text, TOO_LONG);
  const matchLabels: Labels = {};
  const matchExpressions: LabelRequirement[] = [];
  const bounds: LabelBound[] = [];
  for (const term of text.trim() === "" ? [] : splitOutsideBrackets(text)) {
    const requirement = parseRequirement(term.trim());
    if (!requirement)
      return refuse(
        "label",
        text,
        "write key=value, key!=value, key in (a,b), key notin (a,b), key>1, key<9, key or !key",
      );
    const keyError = labelKeyError(requirement.key);
    if (keyError) return refuse("label", text, `a key's ${keyError}`);
    if ("bound" in requirement) {
      bounds.push(requirement);
      continue;
    }
    const { key, operator, values = [] } = requirement;
    const valueError = values.map((value) => labelValueError(value, key)).find(Boolean);
    if (valueError) return refuse("label", text, `the value of ${key} ${valueError}`);
    const [only, second] = values;
    const isEquality = operator === "In" && only !== undefined && second === undefined;
    if (isEquality && !Object.hasOwn(matchLabels, key)) matchLabels[key] = only;
    else matchExpressions.push(requirement);
  }
  return {
    ok: true,
    selector: {
      ...(Object.keys(matchLabels).length > 0 && { matchLabels }),
      ...(matchExpressions.length > 0 && { matchExpressions }),
      ...(bounds.length > 0 && { bounds }),
    },
  };
}

export interface FieldRequirement {
  /** A dotted path, such as `metadata.name`. */
  field: string;
  operator: "=" | "!=";
  value: string;
}
export type FieldSelector = FieldRequirement[];

/** Reads what `kubectl --field-selector` takes: `a.b=c,d!=e`. A backslash escapes `,`, `=` and itself. */
export function parseFieldSelector(text: string): ParsedSelector<FieldSelector> {
  if (text.length > SELECTOR_LENGTH_MAX) return refuse("field", text, TOO_LONG);
  const selector: FieldSelector = [];
  for (const term of text.match(/(?:\\.?|[^\\,])+/gs) ?? []) {
    const [, field, sign, value = ""] = /^\s*([\w.]+)\s*(!=|==|=)((?:\\[\\,=]|[^\\=])*)$/s.exec(term) ?? [];
    if (!field) return refuse("field", text, "write field=value or field!=value, such as metadata.name=arena");
    selector.push({ field, operator: sign === "!=" ? "!=" : "=", value: value.replace(/\\(.)/g, "$1") });
  }
  return { ok: true, selector };
}

/** A field that is absent has the empty value. */
export function matchesFields(selector: FieldSelector, resource: object): boolean {
  return selector.every(({ field, operator, value }) => {
    const found = valueAt(resource, field);
    const actual = found === undefined || typeof found === "object" ? "" : String(found);
    return (actual === value) === (operator === "=");
  });
}
