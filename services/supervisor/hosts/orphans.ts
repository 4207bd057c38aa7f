/** Gives a record to each process that a host runs without one. */
import { eventsAfterAdoption, eventsInReport } from "../../../actors/game-server/host-report.js";
import type { ServerRecord } from "../../../actors/game-server/states.js";
import { shardOf, type Address } from "../../../protocol/addresses.js";
import type { Message, Orphan, ServerAdopt, ServerRef } from "../../../protocol/messages/index.js";
import {
  defaultedGameServerSpecSchema,
  dnsLabelError,
  exceededLimit,
  nameError,
  RESOURCE_BYTES_MAX,
  type DefaultedGameServerSpec,
} from "../../../protocol/resources/index.js";
import type { SupervisorPorts } from "../ports.js";
import type { Store } from "../runtime/store.js";
import type { Delivery } from "../runtime/turn.js";
import type { HostLink } from "./link.js";
import type { HostLinks } from "./links.js";

export const HOSTS_COPY_BYTES_MAX = 4 * RESOURCE_BYTES_MAX;
/** Two names that are both heard for this long are two hosts. */
const BOTH_HEARD_MS = 5000;

export interface OrphanParts {
  shard: number;
  store: Store;
  links: HostLinks;
  ports: SupervisorPorts;
}

/** The record of this very server, if it is listed under another host. */
function recordElsewhere(server: ServerRef, { store }: OrphanParts): ServerRecord | undefined {
  const named = store.read({ kind: "GameServer", ...server });
  return named?.data.meta.uid === server.uid && named.data.host !== undefined ? named : undefined;
}

/** A folder that was started under a new name has left its old name silent. A copy of it has not. */
function relationTo(
  other: string,
  link: HostLink,
  uid: string,
  { links }: OrphanParts,
): "renamed" | "copy" | "unknown" {
  const { liveness, heardAt } = links.directory.expect(other);
  if (liveness !== "Ready") return "renamed";
  const first = link.disputed.get(uid) ?? heardAt;
  link.disputed.set(uid, first);
  return heardAt - first >= BOTH_HEARD_MS ? "copy" : "unknown";
}

function obstacleTo(
  address: Address<"GameServer">,
  { report, spec, labels, annotations }: Orphan,
  parts: OrphanParts,
): string | undefined {
  const { namespace, name, pool } = address;
  const misnamed = dnsLabelError(namespace) ?? nameError(name) ?? (pool ? nameError(pool) : undefined);
  if (misnamed) return `one of its names ${misnamed}`;
  const [issue] = defaultedGameServerSpecSchema.safeParse(spec).error?.issues ?? [];
  if (issue) return `its spec is invalid (${issue.path.join(".")}: ${issue.message})`;
  if (exceededLimit([spec, report.lastSeen ?? [labels, annotations]], HOSTS_COPY_BYTES_MAX)) return "it is too large";
  if (parts.store.read(address)) return `the name ${name} is taken`;
  return shardOf(address, parts.ports.journal.shardCount) === parts.shard ? undefined : "it belongs to another shard";
}

/** One turn's messages, which are none if the orphan must wait or cannot be adopted. Its host reports it again. */
export function adoptionOf(orphan: Orphan, link: HostLink, parts: OrphanParts): Delivery[] {
  const { report, labels, annotations } = orphan;
  const { server, seen, attempt, ports = [], lastSeen = { labels, annotations } } = report;
  const { uid, namespace, pool } = server;
  const { host, sender } = link;
  const address = parts.links.directory.find(host)?.heartbeat?.address;
  const deliver = (to: Address, messages: Message[]): Delivery[] =>
    messages.map((message) => ({ to, from: sender, message }));

  const record = recordElsewhere(server, parts);
  const relation = record && relationTo(record.data.host ?? "", link, uid, parts);
  if (relation === "unknown") return [];
  if (record && relation === "renamed")
    return deliver(record, [
      { type: "host.renamed", host },
      ...eventsInReport(report, record, { name: host, address }),
    ]);

  const isTaken = parts.store.read({ kind: "GameServer", ...server }) !== undefined;
  const name = isTaken ? `${server.name.slice(0, 50)}-adopted-${uid.slice(0, 4)}` : server.name;
  const to: Address<"GameServer"> = { kind: "GameServer", namespace, name, pool };
  const problem = obstacleTo(to, orphan, parts);
  if (problem) {
    parts.ports.log.warn({ host, server, problem }, "a host runs a server that cannot be adopted");
    return [];
  }
  const { state = "Allocated", allocations = 0, lastStep = 0 } = seen ?? {};
  const spec = orphan.spec as DefaultedGameServerSpec;
  const adoption: ServerAdopt = {
    type: "server.adopt",
    uid,
    host,
    address,
    ports,
    attempt,
    spec,
    state,
    allocations,
    lastStep,
    lastSeen,
  };
  return deliver(to, [adoption, ...eventsAfterAdoption(report, adoption)]);
}
