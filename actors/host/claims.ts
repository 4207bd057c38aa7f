/**
 * A host is one agent on one folder. An agent that starts in a new place is not heard until the Host admits it, since
 * its inventory would drop the records of games that may still run in the old place.
 */
import type { HostHeartbeat } from "../../protocol/messages/index.js";
import type { AdmittedAgent, HostData } from "../../protocol/records/index.js";
import { counted } from "../../protocol/words.js";
import { warn, type Effect, type Effects } from "../effects.js";
import type { Env, Got } from "../env.js";
import { keepIfSame } from "../metadata.js";

type Claimed = Got<"host.claimed">;

function isSamePlace(agent: AdmittedAgent, { claim }: HostHeartbeat): boolean {
  return agent.boot === claim?.boot && agent.folder === claim?.folder;
}

/** Whether the games of the admitted agent are known to the claimant, or cannot be running any more. */
function accountsForGames({ agent, status }: HostData, { claim, address }: HostHeartbeat): boolean {
  const hasItsFolder = (claim?.follows ?? 0) >= (agent?.session ?? 0);
  const hasRebooted = agent?.boot !== claim?.boot && address === status.address;
  return hasItsFolder || hasRebooted || status.servers === 0;
}

export function judgeClaim(host: HostData, { heartbeat, incumbent }: Claimed): "admit" | "refuse" | "wait" {
  const { agent, status } = host;
  if (!agent || isSamePlace(agent, heartbeat)) return "admit";
  // An upgrade from a release whose agents made no claim.
  const isUpgrade = agent.term === 0 && heartbeat.claim?.follows === agent.session;
  if (isUpgrade && heartbeat.address === status.address) return "admit";
  if (incumbent === "running" || !accountsForGames(host, heartbeat)) return "refuse";
  return incumbent === "quiet" ? "admit" : "wait";
}

export function admit({ agent }: HostData, { heartbeat, env }: Claimed): Partial<HostData> {
  if (agent && isSamePlace(agent, heartbeat)) return {};
  const { boot, folder } = heartbeat.claim ?? {};
  return { agent: { boot, folder, term: env.nextNumber(agent?.term ?? 0), session: agent?.session ?? 0 } };
}

/** A supervisor that has yet to hear the admitted agent may hear one that it has replaced. */
export function isReplaced({ agent }: HostData, heartbeat: HostHeartbeat): boolean {
  const term = heartbeat.claim?.term;
  if (!agent) return false;
  return term === undefined ? agent.term > 0 && heartbeat.session <= agent.session : term < agent.term;
}

/** A term above the record's was given by a journal that a restore has replaced. */
export function agentOf({ claim, session }: HostHeartbeat, before?: AdmittedAgent): AdmittedAgent | undefined {
  return keepIfSame(before, { boot: claim?.boot, folder: claim?.folder, term: claim?.term ?? 0, session });
}

export function sayAdmitted({ agent }: HostData, { heartbeat: { session }, env }: Claimed): Effect {
  return { type: "answerClaim", host: env.self.name, verdict: { session, term: agent?.term ?? 0 } };
}

export function noteRefusal(
  { refused }: HostData,
  { heartbeat: { session, address }, env }: Claimed,
): Partial<HostData> {
  return { refused: refused?.session === session ? refused : { session, address, refusedAt: env.now } };
}

function refusalOf({ status }: HostData, { self: { name }, state }: Env): string {
  const other =
    state === "Ready" ? "which is running" : `whose ${counted(status.servers, "server")} may still be running`;
  return (
    `the host "${name}" is another agent, at ${status.address}, ${other}. To join as a host of its own, remove ` +
    "identity.json from this agent's --data, and start it with another --name and with --join, whose token " +
    "`stadion credential create NAME --role join` makes. " +
    `If this agent replaces the other, stop that one, run \`stadion delete host ${name}\`, and start this one again`
  );
}

export function* sayRefused(host: HostData, claimed: Claimed): Effects {
  const { session, address } = claimed.heartbeat;
  yield dismiss(host, claimed);
  if (host.refused?.session !== session)
    yield warn("SecondAgent", `A second agent, at ${address}, claimed the host's name, and was refused`);
}

export function dismiss(host: HostData, { heartbeat: { session }, env }: Got<"host.heard" | "host.claimed">): Effect {
  return { type: "answerClaim", host: env.self.name, verdict: { session, refusal: refusalOf(host, env) } };
}
