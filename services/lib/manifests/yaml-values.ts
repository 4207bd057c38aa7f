import { isAlias, isMap, isScalar, isSeq, type ParsedNode, type Scalar, type YAMLMap } from "yaml";
import { getOwn, isJsonObject, setOwn, shown, type JsonObject, type Path } from "../../../protocol/resources/index.js";
import { ReadError, type Notice } from "./documents.js";
import { ALIASED_VALUES_MAX } from "./limits.js";
import { PLACEHOLDER_REMEDY } from "./yaml-syntax.js";

const REPEATS_NOTED_MAX = 100;

function decodeBinary(base64: string, line: number): string {
  try {
    return new TextDecoder().decode(Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)));
  } catch {
    throw new ReadError(line, "a !!binary value must be base64", "encode it, or remove the tag");
  }
}

/**
 * Turns the documents of one file into plain values, and remembers the line of every key and item. The library's `toJS`
 * keeps no lines, merges in another order than kubectl, and takes quadratic time over aliases.
 */
export class ValueReader {
  private readonly lines = new WeakMap<object, Map<string | number, number>>();
  private anchors = new Map<string, { value: unknown; weight: number }>();
  /** How many values have been read. An alias counts as all the values of its anchor. */
  private weight = 0;
  private aliasedWeight = 0;
  private notices: Notice[] = [];

  constructor(
    private readonly file: string,
    private readonly lineAt: (offset: number) => number,
    private readonly isUtf8: boolean,
  ) {}

  readDocument(contents: ParsedNode | null): { value: unknown; notices: Notice[] } {
    this.anchors = new Map();
    this.notices = [];
    return { value: this.read(contents), notices: this.notices };
  }

  lineOf(root: unknown, path: Path): number | undefined {
    let line: number | undefined;
    let value = root;
    for (const key of path) {
      if (typeof value !== "object" || value === null) break;
      line = this.lines.get(value)?.get(key) ?? line;
      value = getOwn(value as JsonObject, String(key));
    }
    return line;
  }

  private line(node: ParsedNode): number {
    return this.lineAt(node.range[0]);
  }

  private read(node: ParsedNode | null): unknown {
    if (!node) return null;
    if (isAlias(node)) return this.follow(node.source, this.line(node));
    const weightBefore = this.weight++;
    let value: unknown;
    if (isSeq(node)) {
      const items = node.items.map((item) => this.read(item));
      this.lines.set(items, new Map(node.items.map((item, index) => [index, this.line(item.range ? item : node)])));
      value = items;
    } else {
      value = isMap(node) ? this.readMap(node) : this.readScalar(node);
    }
    // Set after the value is read, so that an alias inside its own anchor is an error and not a cycle.
    if (node.anchor) this.anchors.set(node.anchor, { value, weight: this.weight - weightBefore });
    return value;
  }

  private follow(name: string, line: number): unknown {
    const anchor = this.anchors.get(name);
    if (!anchor)
      throw new ReadError(
        line,
        "this alias (*) has no anchor before it in the document",
        "define the anchor above; or, if this is meant as text, put it in quotes",
      );
    this.weight += anchor.weight;
    this.aliasedWeight += anchor.weight;
    if (this.aliasedWeight <= ALIASED_VALUES_MAX) return anchor.value;
    throw new ReadError(
      line,
      `the file's aliases stand for more than ${ALIASED_VALUES_MAX} values`,
      "use fewer aliases inside anchors",
      "FieldValueTooMany",
    );
  }

  private readScalar(node: Scalar.Parsed): unknown {
    const { source, value, tag } = node;
    // Bytes that are not UTF-8 were decoded as U+FFFD. They are harmless in a comment, but would change a value.
    if (!this.isUtf8 && source.includes("\ufffd"))
      throw new ReadError(this.line(node), "this text is not valid UTF-8", "save the file as UTF-8");
    // Every 64 characters count as a value. Otherwise a few aliases to a long text could expand to gigabytes.
    this.weight += source.length >> 6;
    if (tag === "tag:yaml.org,2002:binary") return decodeBinary(source, this.line(node));
    if (typeof value !== "number") return value;
    // Adding 0 turns -0 into 0.
    if (Number.isFinite(value)) return value + 0;
    // The library also takes ".", "e5" and a digest such as 12e4567 for numbers. kubectl leaves them as text.
    if (!/inf|nan/i.test(source)) return source;
    throw new ReadError(this.line(node), `${source} is not a number that JSON can hold`, "put it in quotes");
  }

  private readKey(key: ParsedNode | null, map: ParsedNode): string {
    const value = this.read(key);
    if (typeof value !== "object") return String(value);
    const line = this.line(key ?? map);
    if (value === null)
      throw new ReadError(
        line,
        "a key is empty or null",
        "write the key before the colon, in quotes if it is the word null",
      );
    throw new ReadError(
      line,
      "a key must be text; this looks like a placeholder such as {{ name }}",
      PLACEHOLDER_REMEDY,
    );
  }

  /** As in kubectl, whatever comes later wins: a repeated key, and also a merge (`<<`) that follows a key. */
  private readMap(node: YAMLMap.Parsed): JsonObject {
    const object: JsonObject = {};
    const lines = new Map<string | number, number>();
    const written = new Set<string>();
    for (const pair of node.items) {
      const line = this.line(pair.key ?? node);
      const put = (key: string, value: unknown, from: number): void => {
        if (written.has(key)) this.noteRepeat(key, lines.get(key), line);
        setOwn(object, key, value);
        lines.set(key, from);
      };
      if (isScalar(pair.key) && pair.key.type === "PLAIN" && pair.key.source === "<<") {
        for (const merged of [this.read(pair.value)].flat().reverse()) {
          if (!isJsonObject(merged))
            throw new ReadError(line, "<< merges only keys and values", "give it an alias to a map, or a list of them");
          for (const [key, value] of Object.entries(merged)) put(key, value, this.lines.get(merged)?.get(key) ?? line);
        }
      } else {
        const key = this.readKey(pair.key, node);
        put(key, this.read(pair.value), line);
        written.add(key);
      }
    }
    this.lines.set(object, lines);
    return object;
  }

  private noteRepeat(key: string, earlierLine: number | undefined, line: number): void {
    const hint = key === "kind" ? "; if a new resource begins here, put --- before it" : "";
    const message = `${shown(key)} is also on line ${earlierLine}; the last one is used${hint}`;
    if (this.notices.length < REPEATS_NOTED_MAX)
      this.notices.push({ file: this.file, line, code: "repeated-key", message });
  }
}
