import { StadionError } from "../../../protocol/errors.js";
import type { FleetAutoscaler, GameServerSet } from "../../../protocol/resources/index.js";
import { connect, type Api, type ApiList } from "../../lib/api-client/api.js";
import type { ClientOptions } from "./options.js";
import { printOutcome, type ApiObject } from "./output.js";
import { kindOf, parseTarget, pathOf } from "./targets.js";
import { warn } from "../../lib/terminal/terminal.js";

export async function scale(words: string[], options: ClientOptions & { replicas: number }): Promise<void> {
  const { kind, name } = parseTarget(words);
  if (!kind.subresources.includes("scale")) {
    throw new StadionError("Invalid", `a ${kind.kind} has no replicas: scale a fleet or a gameserverset`);
  }
  const api = await connect(options);
  const path = pathOf(kind, api.namespace, name);
  const scaled = await api.mergePatch<GameServerSet>(path, { spec: { replicas: options.replicas } });
  printOutcome(scaled as ApiObject, "scaled", options.output);
  const autoscaler = kind.kind === "Fleet" ? await autoscalerOf(api, name) : undefined;
  if (autoscaler) {
    warn(`fleetautoscaler ${autoscaler} sets this fleet's size and will undo this. Change its policy instead.`);
  }
}

async function autoscalerOf(api: Api, fleet: string): Promise<string | undefined> {
  const { items } = await api.get<ApiList<FleetAutoscaler>>(pathOf(kindOf("fleetautoscalers"), api.namespace));
  return items.find(({ spec }) => spec.fleetName === fleet)?.metadata.name;
}
