import { availableParallelism, totalmem } from "node:os";
import type { SourceData } from "../../../../protocol/messages/host-keeper.js";
import { everyContainer } from "../../../../protocol/resources/pod-sources.js";
import type { Container, EnvVar } from "../../../../protocol/resources/index.js";
import { getOwn } from "../../../../protocol/resources/json.js";
import { parseQuantity } from "../../../../protocol/resources/quantities.js";
import type { PodContext } from "../launcher.js";

export type Environment = Map<string, string>;
export type EnvironmentContext = Pick<PodContext, "placement" | "host" | "inputs" | "view">;
type ValueSource = NonNullable<EnvVar["valueFrom"]>;

export interface EnvironmentOptions {
  /** The container's own variables may replace these. */
  defaults?: Record<string, string>;
  /** Nothing replaces these, and `$(NAME)` can use them. */
  fixed: Record<string, string>;
  /** Applied to each value as it is written in the manifest. */
  rewrite?: (text: string) => string;
}

/** As in Kubernetes: `$(NAME)` is that variable, or stays as it is if there is none, and `$$` is a dollar sign. */
export function expand(text: string, environment: Environment): string {
  const lastClose = text.lastIndexOf(")");
  // Past the last bracket no reference can close, and looking for one there would take quadratic time.
  const head = text
    .slice(0, lastClose + 1)
    .replace(/\$\$|\$\(([^)]*)\)/g, (whole, name?: string) =>
      name === undefined ? "$" : (environment.get(name) ?? whole),
    );
  return head + text.slice(lastClose + 1).replaceAll("$$", "$");
}

/** Undefined for an optional source that does not exist. */
export function sourceData(
  { inputs }: Pick<PodContext, "inputs">,
  kind: "Secret" | "ConfigMap",
  { name = "", optional }: { name?: string; optional?: boolean },
): SourceData | undefined {
  const data = getOwn(kind === "Secret" ? inputs.secrets : inputs.configMaps, name);
  if (!data && !optional) throw new Error(`the ${kind} "${name}" does not exist: create it, or mark it optional`);
  return data;
}

/** Undefined for an optional key that does not exist. */
export function sourceValue(
  context: Pick<PodContext, "inputs">,
  kind: "Secret" | "ConfigMap",
  reference: { name?: string; key: string; optional?: boolean },
): Buffer | undefined {
  const value = getOwn(sourceData(context, kind, reference), reference.key);
  if (value !== undefined) return Buffer.from(value, "base64");
  if (reference.optional) return undefined;
  throw new Error(`the ${kind} "${reference.name}" has no key "${reference.key}": add it, or mark it optional`);
}

/** The server's, and over them its Pod template's. */
export function podMetadata(
  { placement: { server, spec }, view }: EnvironmentContext,
  map: "labels" | "annotations",
): Record<string, string> {
  return { ...view()[map], "agones.dev/gameserver": server.name, ...spec.template.metadata?.[map] };
}

export function fieldValue(context: EnvironmentContext, fieldPath: string): string {
  const {
    placement: { server },
    host,
  } = context;
  const [, map, key] = /^metadata\.(labels|annotations)\['(.*)'\]$/.exec(fieldPath) ?? [];
  if (key !== undefined && (map === "labels" || map === "annotations"))
    return getOwn(podMetadata(context, map), key) ?? "";
  if (/^status\.(host|pod)IPs?$/.test(fieldPath)) return host.address;
  const fields = {
    "metadata.name": server.name,
    "metadata.namespace": server.namespace,
    "metadata.uid": server.uid,
    "spec.nodeName": host.name,
    "spec.serviceAccountName": "",
  };
  const value = getOwn(fields, fieldPath);
  if (value !== undefined) return value;
  throw new Error(
    `fieldRef "${fieldPath}" is not known: use one of ${Object.keys(fields).join(", ")} or status.hostIP`,
  );
}

export function resourceValue(
  context: EnvironmentContext,
  own: Container,
  reference: ValueSource["resourceFieldRef"] & {},
): string {
  const { resources } =
    everyContainer(context.placement.spec.template.spec).find(({ name }) => name === reference.containerName) ?? own;
  const [side, resource = ""] = reference.resource.split(".");
  const limit = getOwn(resources?.limits, resource);
  const wholeHost = getOwn({ cpu: availableParallelism(), memory: totalmem() }, resource);
  const amount = side === "limits" ? (limit ?? wholeHost) : (getOwn(resources?.requests, resource) ?? limit);
  const ratio = (parseQuantity(amount ?? 0) ?? 0) / (parseQuantity(reference.divisor ?? 1) || 1);
  // 0.07 / 0.001 is slightly above 70.
  return String(Math.ceil(Number(ratio.toPrecision(14))));
}

function valueFrom(context: EnvironmentContext, container: Container, source: ValueSource): string | undefined {
  if (source.secretKeyRef) return sourceValue(context, "Secret", source.secretKeyRef)?.toString();
  if (source.configMapKeyRef) return sourceValue(context, "ConfigMap", source.configMapKeyRef)?.toString();
  if (source.resourceFieldRef) return resourceValue(context, container, source.resourceFieldRef);
  return source.fieldRef ? fieldValue(context, source.fieldRef.fieldPath) : "";
}

/** A container's variables: `envFrom` in order, then `env` in order. Nothing comes from the keeper's own. */
export function environmentOf(
  context: EnvironmentContext,
  container: Container,
  options: EnvironmentOptions,
): Environment {
  const { defaults, fixed, rewrite = (text) => text } = options;
  const environment: Environment = new Map(Object.entries({ ...defaults, ...fixed }));
  const define = (name: string, value: string | undefined): void => {
    if (value?.includes("\0")) throw new Error(`the variable ${name} holds a zero byte: pass it in a volume instead`);
    if (value !== undefined && !Object.hasOwn(fixed, name)) environment.set(name, value);
  };
  for (const { prefix = "", secretRef, configMapRef } of container.envFrom ?? []) {
    const data = {
      ...(configMapRef && sourceData(context, "ConfigMap", configMapRef)),
      ...(secretRef && sourceData(context, "Secret", secretRef)),
    };
    for (const [key, value] of Object.entries(data)) define(prefix + key, Buffer.from(value, "base64").toString());
  }
  for (const { name, value, valueFrom: source } of container.env ?? []) {
    define(name, source && !value ? valueFrom(context, container, source) : expand(rewrite(value ?? ""), environment));
  }
  return environment;
}

export const portVariableOf = (name: string): string => `STADION_PORT_${name.toUpperCase().replace(/[^A-Z0-9]/g, "_")}`;

/** `PORT` and `STADION_PORT_<NAME>`, given the number that the game should listen on for each of the spec's ports. */
export function portVariables(
  { placement: { spec } }: Pick<PodContext, "placement">,
  container: Container,
  numbers: number[],
): Record<string, string> {
  const variables: Record<string, string> = {};
  for (const [index, { name, container: owner }] of spec.ports.entries()) {
    const number = String(numbers[index]);
    const variable = portVariableOf(name);
    if (owner === container.name) variables.PORT ??= number;
    if (name) variables[variable] = number;
    // A TCPUDP port was split in two, and is still known by the name that it was given.
    const twin = name.endsWith("-tcp") && spec.ports.some((other) => other.name === name.replace(/tcp$/, "udp"));
    if (twin) variables[variable.replace(/_TCP$/, "")] ??= number;
  }
  return variables;
}
