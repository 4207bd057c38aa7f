import { PROBLEMS_MAX } from "./limits.js";

/** Kubernetes' types of cause, and two that it reports in other ways. */
export type ProblemCode =
  | "FieldValueInvalid"
  | "FieldValueTypeInvalid"
  | "FieldValueRequired"
  | "FieldValueForbidden"
  | "FieldValueNotSupported"
  | "FieldValueDuplicate"
  | "FieldValueTooLong"
  | "FieldValueTooMany"
  | "UnknownField"
  | "SyntaxError";

export type Path = readonly (string | number)[];

export interface Problem {
  /** As Kubernetes writes it: `spec.ports[0].hostPort`. Empty for the whole object. */
  field: string;
  /** A short scalar; undefined if the value is missing, secret or a structure. */
  value: unknown;
  code: ProblemCode;
  /** In Kubernetes' form, and in Agones' words where its clients compare them. */
  message: string;
  remedy: string;
  /** The keys that lead to the fault, to find its line. May go deeper than `field`. */
  path?: Path;
}

export function formatProblem({ field, message, remedy }: Problem): string {
  return `${field ? `${field}: ` : ""}${message} (${remedy})`;
}

const SHOWN_LENGTH_MAX = 100;

function shortened(text: string): string {
  return text.length > SHOWN_LENGTH_MAX ? `${text.slice(0, SHOWN_LENGTH_MAX)}…` : text;
}

/** A user's key, as it may stand in one line of a message. */
function printable(key: string): string {
  return JSON.stringify(shortened(key)).slice(1, -1);
}

/** A user's value, as it may stand in one line of a message. */
export function shown(value: unknown): string {
  if (typeof value === "string") return `"${printable(value)}"`;
  if (typeof value === "object" && value !== null) return Array.isArray(value) ? "a list" : "an object";
  return String(value);
}

function isWithin(inner: Path, outer: Path): boolean {
  return outer.every((key, index) => inner[index] === key);
}

/** What has been found in one object. */
export class Findings {
  readonly problems: Problem[] = [];
  readonly warnings: string[] = [];
  readonly unknownFields: string[] = [];
  /** Where a value of the wrong shape was replaced by a stand-in, so that the rules could still run. */
  readonly standIns: Path[] = [];
  private unlisted = 0;

  get root(): Field {
    return new Field(this, undefined, "", "root", false);
  }

  /** True once it is no use working out a message. */
  get isFull(): boolean {
    return this.problems.length >= PROBLEMS_MAX;
  }

  add(problem: Problem & { path: Path }): void {
    if (this.isFull) this.unlisted++;
    else if (!this.standIns.some((standIn) => isWithin(problem.path, standIn))) this.problems.push(problem);
  }

  list(): Problem[] {
    if (this.unlisted === 0) return this.problems;
    const message = `Too many: only the first ${PROBLEMS_MAX} problems are listed`;
    const remedy = "fix these, and check again";
    return [...this.problems, { field: "", value: undefined, code: "FieldValueTooMany", message, remedy }];
  }
}

/** How a step is written in a field's name. Kubernetes leaves a label's key out of it. */
type Step = "root" | "member" | "entry" | "unnamed";

/** A place in the object being checked, and the means to report a problem there. */
export class Field {
  constructor(
    readonly findings: Findings,
    private readonly parent: Field | undefined,
    private readonly key: string | number,
    private readonly step: Step,
    private readonly isSecret: boolean,
  ) {}

  child(...keys: (string | number)[]): Field {
    return keys.reduce<Field>((field, key) => field.next(key, typeof key === "number" ? "entry" : "member"), this);
  }

  entry(key: string): Field {
    return this.next(key, "entry");
  }

  unnamedEntry(key: string): Field {
    return this.next(key, "unnamed");
  }

  secret(): Field {
    return new Field(this.findings, this.parent, this.key, this.step, true);
  }

  private next(key: string | number, step: Step): Field {
    return new Field(this.findings, this, key, step, this.isSecret);
  }

  get path(): Path {
    return this.parent ? [...this.parent.path, this.key] : [];
  }

  get name(): string {
    const before = this.parent?.name ?? "";
    const key = printable(String(this.key));
    if (this.step === "member") return before ? `${before}.${key}` : key;
    return this.step === "entry" ? `${before}[${key}]` : before;
  }

  /** False if this value, or a part of it, is a stand-in. A rule that compares two fields asks before it blames one. */
  get isSound(): boolean {
    return !this.findings.standIns.some((standIn) => isWithin(standIn, this.path) || isWithin(this.path, standIn));
  }

  show(value: unknown): string {
    return this.isSecret ? "<hidden>" : shown(value);
  }

  report(code: ProblemCode, value: unknown, message: string, remedy: string): void {
    const scalar = this.isSecret || typeof value === "object" ? undefined : value;
    const kept = typeof scalar === "string" ? shortened(scalar) : scalar;
    this.findings.add({ field: this.name, value: kept, code, message, remedy, path: this.path });
  }

  invalid(value: unknown, detail: string, remedy: string): void {
    this.report("FieldValueInvalid", value, `Invalid value: ${this.show(value)}: ${detail}`, remedy);
  }

  required(detail: string, remedy: string): void {
    this.report("FieldValueRequired", undefined, detail ? `Required value: ${detail}` : "Required value", remedy);
  }

  forbidden(value: unknown, detail: string, remedy: string): void {
    this.report("FieldValueForbidden", value, `Forbidden: ${detail}`, remedy);
  }

  duplicate(value: unknown, remedy: string): void {
    this.report("FieldValueDuplicate", value, `Duplicate value: ${this.show(value)}`, remedy);
  }

  notSupported(value: unknown, supported: readonly unknown[], remedy: string): void {
    const message = `Unsupported value: ${this.show(value)}: supported values: ${supported.map(shown).join(", ")}`;
    this.report("FieldValueNotSupported", value, message, remedy);
  }

  tooLong(text: string, lengthMax: number): void {
    this.report("FieldValueTooLong", text, `Too long: may not be more than ${lengthMax} bytes`, "shorten it");
  }

  tooMany(count: number, countMax: number): void {
    const message = `Too many: ${count}: must have at most ${countMax} items`;
    this.report("FieldValueTooMany", count, message, `remove ${count - countMax} or more`);
  }

  warn(text: string): void {
    if (this.findings.warnings.length < PROBLEMS_MAX) this.findings.warnings.push(text);
  }
}
