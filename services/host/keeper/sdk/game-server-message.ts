import type { ServerView } from "../../../../protocol/messages/host-link.js";
import type { Step } from "../../../../protocol/messages/host-runtime.js";
import type { Labels, PlayerStatus } from "../../../../protocol/resources/index.js";
import { mapValues } from "../../../../protocol/resources/json.js";
import type { GameOrigin } from "../game-store.js";

/** In the form that both gRPC and JSON take: the fields' own names, and 64-bit numbers as text. */
export type GameServerMessage = Record<"object_meta" | "spec" | "status", object>;

export function int64(value: number): string {
  return BigInt(Math.trunc(value)).toString();
}

function unixSeconds(milliseconds: number | undefined): string {
  return int64((milliseconds ?? 0) / 1000);
}

function withPending(values: Labels, steps: Step[], call: "label" | "annotation"): Labels {
  const written = steps.flatMap(({ sdk }) => (sdk.call === call ? [[sdk.key, sdk.value] as const] : []));
  return { ...values, ...Object.fromEntries(written) };
}

/** The players as they will be once the pending steps, which were checked against this, are applied. */
export function playersOf(view: ServerView, steps: Step[]): PlayerStatus | undefined {
  let capacity = view.players?.capacity;
  const ids = new Set(view.players?.ids);
  for (const { sdk } of steps) {
    if (sdk.call === "playerCapacity") capacity = sdk.capacity;
    if (sdk.call === "playerConnect") ids.add(sdk.id);
    if (sdk.call === "playerDisconnect") ids.delete(sdk.id);
  }
  // A query counts players whom no id names.
  const unnamed = view.players ? view.players.count - view.players.ids.length : 0;
  return capacity === undefined ? undefined : { capacity, count: ids.size + unnamed, ids: [...ids] };
}

/** The view, with the game's own writes laid over it, so that a read never misses an earlier write. */
export function gameServerMessage(
  { placement: { server, spec, ports }, host }: Pick<GameOrigin, "placement" | "host">,
  view: ServerView,
  pending: Step[],
): GameServerMessage {
  const { health } = spec;
  const players = playersOf(view, pending);
  return {
    object_meta: {
      name: server.name,
      namespace: server.namespace,
      uid: server.uid,
      resource_version: String(view.revision),
      generation: int64(view.generation),
      creation_timestamp: unixSeconds(view.createdAt),
      deletion_timestamp: unixSeconds(view.deletedAt),
      annotations: withPending(view.annotations, pending, "annotation"),
      labels: withPending(view.labels, pending, "label"),
    },
    spec: {
      health: {
        disabled: health.disabled,
        period_seconds: health.periodSeconds,
        failure_threshold: health.failureThreshold,
        initial_delay_seconds: health.initialDelaySeconds,
      },
    },
    status: {
      state: view.state,
      address: host.address,
      addresses: host.addresses,
      ports,
      players: players ? { count: int64(players.count), capacity: int64(players.capacity), ids: players.ids } : null,
      counters: mapValues(view.counters ?? {}, (each) => ({
        count: int64(each.count),
        capacity: int64(each.capacity),
      })),
      lists: mapValues(view.lists ?? {}, ({ capacity, values }) => ({ capacity: int64(capacity), values })),
    },
  };
}
