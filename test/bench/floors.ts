import { connectNats } from "../../services/lib/bus/index.js";
import { freePort } from "../../services/lib/system/index.js";
import { startLocally } from "../support/nats.js";
import { clientCaller, closedLoop, natsCaller, restCaller } from "./load.js";
import { startScript } from "./processes.js";

export type Floors = Awaited<ReturnType<typeof startFloors>>;

/** On a nats-server of their own: the product's program and settings, without its accounts. */
export async function startFloors(warmUpCalls: number) {
  const server = await startLocally(await freePort());
  const responder = await startScript("floor-process.ts", ["responder", server.address]);
  const gateway = await startScript("floor-process.ts", ["gateway", server.address]);
  const nats = await connectNats({ servers: server.address });
  const callers = {
    bare: natsCaller(nats, "bare"),
    commit: natsCaller(nats, "commit"),
    commitByClient: clientCaller(nats, "commit"),
    commitBehindHttp: restCaller(gateway.said, "commit"),
  };
  for (const call of Object.values(callers)) await closedLoop(call, warmUpCalls, 100);
  return {
    ...callers,
    async stop() {
      for (const { child } of [responder, gateway]) child.disconnect();
      await nats.close();
      await server.stop();
    },
  };
}
