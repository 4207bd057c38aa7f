/** The entry point of the servers and agents that `stadion dev` runs as processes of their own. */
import { once } from "node:events";
import { messageOf } from "../../protocol/errors.js";
import { wasRetired } from "../host/agent/host-file.js";
import { createLogger, type Logger } from "../lib/log/index.js";
import { openNats } from "../lib/bus/connection.js";
import { RETIRED_EXIT_CODE, runUntilSignalled, type Lifetime } from "../lib/system/lifetime.js";
import type { AgentPlan, ServerPlan } from "./plan.js";

export type ChildReport = { ready: true } | { problem: string };

async function startAgents({ nats: signIn, hosts }: AgentPlan, log: Logger, lifetime: Lifetime): Promise<void> {
  const { startAgent } = await import("../host/agent/index.js");
  const nats = await openNats(signIn, { whenRefused: "NATS refused the agent", refusalIsFinal: true }, log, lifetime);
  const retirements: Promise<void>[] = [];
  for (const host of hosts.filter(({ dataDir }) => !wasRetired(dataDir))) {
    const agent = await startAgent({ ...host, nats, log: hosts.length > 1 ? log.child({ host: host.name }) : log });
    // As in production. When dev itself stops, it ends the games afterwards.
    lifetime.atEnd(() => agent.stop({ endGames: false }));
    retirements.push(agent.retirement);
  }
  void Promise.all(retirements).then(() => lifetime.end(RETIRED_EXIT_CODE));
}

function report(message: ChildReport): Promise<unknown> {
  return new Promise((resolve) => process.send?.(message, resolve));
}

// The plan holds secrets, so it is not among the arguments. If dev dies before sending it, this process just ends.
const [plan] = (await once(process, "message")) as [AgentPlan | ServerPlan];
try {
  await runUntilSignalled(async (lifetime) => {
    const log = createLogger(plan.name, { readable: true, level: plan.logLevel });
    if (plan.role === "agent") await startAgents(plan, log, lifetime);
    else await (await import("../server/server.js")).startServer(plan.settings, log, lifetime);
    await report({ ready: true });
  });
} catch (error) {
  await report({ problem: messageOf(error) });
  process.exit(1);
}
