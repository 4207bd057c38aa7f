/** Why a host that is on its way out is still there. */
import type { Cause } from "../../protocol/explanation.js";
import type { RecordOf } from "../../protocol/records/index.js";
import { hostCredentialName, isSilent, POOL_LABEL } from "../../protocol/resources/index.js";
import { counted } from "../../protocol/words.js";
import { command } from "./facts.js";
import { isInMatch, type Server } from "./servers.js";

type Host = RecordOf<"Host">;

function waitOfRetirement(host: Host, servers: Server[]): [waitsFor: string, nextStep?: string] {
  const { name, state, data } = host;
  const matches = Math.max(servers.filter(isInMatch).length, isSilent(host) ? 0 : data.status.heldServers);
  const free = Math.max(servers.length, data.status.servers) - matches;
  const finish = `${command(`delete host ${name}`)} finishes the retirement, and revokes its credential`;
  if (state === "Stopping") return ["its agent to stop"];
  if (state === "Deleting") {
    return [data.revoking ? `its credential ${hostCredentialName(name)} to be revoked` : "every shard to forget it"];
  }
  if (isSilent(host)) {
    const doubt =
      matches > 0
        ? `its ${counted(matches, "match", "matches")} may still be running`
        : "only it can tell that it is empty";
    return [
      `its agent, which is silent: ${doubt}`,
      `It goes on when the agent returns. If the machine is gone for good, ${finish}.`,
    ];
  }
  const callOff = `${command(`uncordon ${name}`)} calls it off.`;
  if (matches > 0) {
    const hurry = `${command(`drain ${name} --deadline 30m`)} sets a limit, and ${callOff}`;
    return [`${counted(matches, "match", "matches")} to finish`, hurry];
  }
  if (free > 0) return [`${counted(free, "free server")} to go`, `Free servers need room on another host. ${callOff}`];
  if (data.status.takesNoLabels) {
    const byHand = `Upgrade the agent. Or stop it by hand, and then ${finish}.`;
    return ["its agent, which is of an earlier release and cannot be told to stop", byHand];
  }
  return data.status.retirement === "files"
    ? ["its logs and files to reach the store", callOff]
    : ["its agent to say that it is empty", callOff];
}

export function explainRetirement(host: Host, servers: Server[]): Cause[] {
  if (!host.data.spec.retire) return [];
  const [waitsFor, nextStep] = waitOfRetirement(host, servers);
  return [{ code: "Retiring", message: `It is being retired, and waits for ${waitsFor}.`, nextStep }];
}

export function explainSpotNotice({ name, data: { meta, status } }: Host): Cause[] {
  if (!status.spotNotice) return [];
  const { action, time, deadline } = status.spotNotice;
  const isPooled = meta.labels?.[POOL_LABEL] !== undefined;
  return [
    {
      code: "SpotNotice",
      message: `A spot notice says that the cloud will ${action} ${name} at ${time}. So that games can stop and their files be stored, it is drained by ${deadline}. A match that still runs then is recorded as Drained.`,
      nextStep: isPooled
        ? "Its HostPool replaces it if that is needed, and removes it."
        : `See that other hosts have room. Once the machine is gone for good, ${command(`retire ${name}`)} and ${command(`delete host ${name}`)} remove it and its credential.`,
    },
  ];
}

export function explainSpotProblem({ data: { status } }: Host): Cause[] {
  if (!status.spotProblem) return [];
  const message = `Its agent cannot ask for spot notices, so the machine may go without warning: ${status.spotProblem}.`;
  const nextStep = "Check its --spot-notice-url, and that the metadata service answers the agent.";
  return [{ code: "SpotNoticesUnread", message, nextStep }];
}
