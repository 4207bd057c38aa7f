import { StadionError } from "../../protocol/errors.js";
import { ATTACH_ANNOTATION } from "../../protocol/messages/host-keeper.js";
import type { Fleet } from "../../protocol/resources/index.js";
import type { Api } from "../lib/api-client/api.js";
import type { DevOptions } from "./options.js";

export const ATTACHED_FLEET = "attached";
const FLEETS = "/apis/agones.dev/v1/namespaces/default/fleets";

export function checkAttach({ attach, runtime }: DevOptions): void {
  if (!attach || runtime !== "simulated") return;
  throw new StadionError("Invalid", "--attach needs a real SDK server, which --runtime simulated lacks: leave one out");
}

function attachedFleet(port: number): object {
  return {
    apiVersion: "agones.dev/v1",
    kind: "Fleet",
    metadata: { name: ATTACHED_FLEET, annotations: { [ATTACH_ANNOTATION]: "true" } },
    spec: {
      replicas: 1,
      // There is one pair of SDK ports, so a server must have gone before its successor starts.
      strategy: { type: "Recreate", recreate: { strict: true } },
      template: {
        metadata: { annotations: { [ATTACH_ANNOTATION]: "true" } },
        spec: {
          // The game has bound its port by itself, perhaps already.
          ports: [{ name: "default", portPolicy: "None", containerPort: port }],
          // A game that is stopped at a breakpoint sends no pings.
          health: { disabled: true },
          template: { spec: { containers: [{ name: "game", image: "attached" }] } },
        },
      },
    },
  };
}

/** Makes the fleet of one for --attach, or removes the one that an earlier start made. */
export async function applyAttachedFleet({ attach, attachPort }: DevOptions, api: Api): Promise<void> {
  const address = `${FLEETS}/${ATTACHED_FLEET}`;
  const existing = await api.find<Fleet>(address);
  const isOurs = existing?.metadata.annotations?.[ATTACH_ANNOTATION] === "true";
  if (!attach) return void (isOurs && (await api.request("DELETE", address)));
  if (!existing) return void (await api.request("POST", FLEETS, { body: attachedFleet(attachPort) }));
  if (isOurs) return void (await api.mergePatch(address, attachedFleet(attachPort)));
  throw new StadionError("AlreadyExists", `--attach needs the fleet name "${ATTACHED_FLEET}": delete that fleet first`);
}
