import { LISTED_KINDS, type ListedKind } from "../../../protocol/console.js";

export interface ActorName {
  kind: ListedKind;
  namespace: string;
  name: string;
}

const GROUPS: Record<ListedKind, string> = {
  Fleet: "agones.dev/v1",
  Pool: "agones.dev/v1",
  GameServerSet: "agones.dev/v1",
  GameServer: "agones.dev/v1",
  FleetAutoscaler: "autoscaling.agones.dev/v1",
  AnalysisRun: "stadion.dev/v1alpha1",
  Host: "stadion.dev/v1alpha1",
  HostPool: "stadion.dev/v1alpha1",
  Shard: "stadion.dev/v1alpha1",
};

export function kindNamed(word: string | undefined): ListedKind | undefined {
  return LISTED_KINDS.find((kind) => kind.toLowerCase() === word?.toLowerCase());
}

export function isClusterWide(kind: ListedKind): boolean {
  return kind === "Host" || kind === "HostPool" || kind === "Shard";
}

export function actorPage({ kind, namespace, name }: ActorName): string {
  return `/actors/${kind.toLowerCase()}/${encodeURIComponent(namespace || "-")}/${encodeURIComponent(name)}`;
}

export function fleetPage(namespace: string, name: string): string {
  return `/fleets/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;
}

/** The actor that a transition's `sender` names, if it has a page. */
export function senderOf(sender: string): ActorName | undefined {
  const parts = sender.split("/");
  const [kind, name] = [kindNamed(parts[0]), parts.at(-1)];
  if (!kind || !name || parts.length < 2) return undefined;
  return { kind, namespace: isClusterWide(kind) ? "" : (parts[1] ?? ""), name };
}

/** Version 0 takes the gateway's model as it is, so that watching appends no markers to the journal. */
export function apiPath(
  { kind, namespace, name }: ActorName,
  subresource: string,
  query: Record<string, string> = {},
): string {
  const scope = isClusterWide(kind) ? "" : `/namespaces/${encodeURIComponent(namespace)}`;
  const plural = kind === "Pool" ? "fleets" : `${kind.toLowerCase()}s`;
  const search = new URLSearchParams({ ...query, ...(kind === "Pool" && { actor: "pool" }), resourceVersion: "0" });
  return `/apis/${GROUPS[kind]}${scope}/${plural}/${encodeURIComponent(name)}/${subresource}?${search}`;
}
