import { createSocket } from "node:dgram";
import path from "node:path";
import { packageRoot } from "../../services/lib/system/index.js";
import { until } from "./wait.js";

/** The command of a container that runs puppet-game.js. */
export const PUPPET = [process.execPath, path.join(packageRoot, "test/support/puppet-game.js")];

export interface PuppetCondition {
  pid: number;
  keeper: number;
  /** The last state that its watch showed. */
  state?: string;
  helper?: number;
  annotations: Record<string, string>;
}

/** Repeats an order until the puppet on that port answers. */
export async function tellPuppet(port: number, order = "report"): Promise<PuppetCondition> {
  let answer: PuppetCondition | undefined;
  const socket = createSocket("udp4", (datagram) => (answer = JSON.parse(datagram.toString())));
  const ask = () => answer ?? void socket.send(order, port, "127.0.0.1");
  return until(ask, `the game on port ${port} answers`).finally(() => socket.close());
}
