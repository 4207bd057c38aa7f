import type { KubeEvent, Secret } from "../../../protocol/resources/index.js";
import { mapValues } from "../../../protocol/resources/json.js";
import { LAST_APPLIED_ANNOTATION } from "../../../protocol/resources/labels.js";
import { EXPLAINED_KINDS, type Explanation } from "../../../protocol/explanation.js";
import { connect, type Api, type ApiList } from "../../lib/api-client/api.js";
import { fieldLines, formatFields, listLines, type FieldLine } from "./describe-fields.js";
import { ageOfEvent, eventsAbout } from "./events.js";
import { get, nothingFound, pairsOf } from "./get.js";
import type { ClientOptions } from "./options.js";
import type { ApiObject } from "./output.js";
import { formatTable, indent } from "../../lib/terminal/table.js";
import { kindOf, parseTargets, pathOf } from "./targets.js";
import { note, print } from "../../lib/terminal/terminal.js";
import { formatCause } from "./why.js";

export async function describe(words: string[], options: ClientOptions & { selector?: string }): Promise<void> {
  if (options.output && options.output !== "wide") return get(words, { ...options, headers: true });
  const targets = parseTargets(words);
  const api = await connect(options);
  let described = 0;
  for (const { kind, name } of targets) {
    const query = { labelSelector: options.selector };
    const reply = await api.get<ApiObject | ApiList<ApiObject>>(pathOf(kind, api.namespace, name), { query });
    for (const object of "items" in reply ? reply.items : [reply]) {
      print(`${described++ > 0 ? "\n\n" : ""}${await descriptionOf(api, object)}`);
    }
  }
  const kinds = targets.map(({ kind }) => kind);
  if (described === 0) note(nothingFound(api, kinds));
}

async function descriptionOf(api: Api, object: ApiObject): Promise<string> {
  const { kind, metadata } = object;
  const whyPath = pathOf(kindOf(kind), metadata.namespace, metadata.name, "why");
  const [events, explanation] = await Promise.all([
    kind === "Match" ? [] : eventsAbout(api, kind, metadata.name, metadata.namespace),
    EXPLAINED_KINDS.some((each) => each === kind) ? api.find<Explanation>(whyPath) : undefined,
  ]);
  // An earlier object of the same name has its own events.
  const own = events.filter(({ involvedObject: { uid } }) => !uid || uid === metadata.uid);
  const causes = explanation?.causes.filter(({ code }) => code !== "AllIsWell") ?? [];
  const reasons = causes.length > 0 ? ["Why:", ...causes.map((cause) => indent(formatCause(cause)))] : [];
  return [formatFields(linesOf(object)), ...reasons, ...(kind === "Match" ? [] : [formatEvents(own)])].join("\n");
}

function linesOf(object: ApiObject): FieldLine[] {
  const { apiVersion, kind, metadata, ...rest } = object.kind === "Secret" ? withSizesOnly(object as Secret) : object;
  const { name, namespace, labels, annotations = {}, managedFields, ...otherMetadata } = metadata;
  const { [LAST_APPLIED_ANNOTATION]: lastApplied, ...shownAnnotations } = annotations;
  return [
    ["Name:", name],
    ...(namespace ? [["Namespace:", namespace] satisfies FieldLine] : []),
    ...listLines("Labels:", pairsOf(labels)),
    ...listLines("Annotations:", pairsOf(shownAnnotations, ": ")),
    ...fieldLines({ apiVersion, kind, metadata: otherMetadata }),
    ...fieldLines(rest),
  ];
}

function withSizesOnly(secret: Secret): Secret {
  return { ...secret, data: mapValues(secret.data ?? {}, (value) => `${Buffer.byteLength(value, "base64")} bytes`) };
}

function formatEvents(events: KubeEvent[]): string {
  if (events.length === 0) return "Events:  <none>";
  const header = ["Type", "Reason", "Age", "From", "Message"];
  const rows = events.map((event) => {
    return [event.type, event.reason, ageOfEvent(event), event.source?.component ?? "", event.message];
  });
  return `Events:\n${indent(formatTable([header, header.map((word) => "-".repeat(word.length)), ...rows], 2))}`;
}
