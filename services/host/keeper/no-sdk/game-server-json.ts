import type { ServerView } from "../../../../protocol/messages/host-link.js";
import type { GameServer } from "../../../../protocol/resources/index.js";
import type { GameOrigin } from "../game-store.js";

/** In the API's form and not the SDK's, so that a script can be tried on what `stadion get -o json` prints. */
export function gameServerJson({ placement: { server, spec, ports }, host }: GameOrigin, view: ServerView): string {
  const { name, namespace, uid } = server;
  const { state, labels, annotations, generation, counters, lists, players } = view;
  const creationTimestamp = new Date(view.createdAt).toISOString().replace(/\.\d+/, "");
  const gameServer: GameServer = {
    apiVersion: "agones.dev/v1",
    kind: "GameServer",
    metadata: { name, namespace, uid, generation, creationTimestamp, labels, annotations },
    spec,
    status: {
      state,
      ports,
      address: host.address,
      addresses: host.addresses,
      nodeName: host.name,
      players: players ?? { count: 0, capacity: 0, ids: [] },
      counters,
      lists,
    },
  };
  return `${JSON.stringify(gameServer)}\n`;
}
