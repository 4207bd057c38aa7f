import type { Cause } from "../../protocol/explanation.js";
import type { Machine, RecordOf } from "../../protocol/records/index.js";
import { hostMismatch, OS_LABEL } from "../../protocol/resources/host-matching.js";
import { formatDuration, isSilent, type DefaultedGameServerSpec } from "../../protocol/resources/index.js";
import { counted } from "../../protocol/words.js";
import { misfitOf } from "../host-pool/demand.js";
import { isExpected, labelsOf } from "../host-pool/machines.js";
import { isClosedByOther } from "../host/pooled.js";
import { ageOf, command, sentence, type Facts, type Finding } from "./facts.js";

type Pool = RecordOf<"HostPool">;

const MACHINES_SHOWN_MAX = 10;

const ADVICE = new Map<string, Pick<Cause, "code" | "nextStep">>([
  ["Steady", { code: "AllIsWell" }],
  ["AtMaximum", { code: "PoolAtMaximum", nextStep: "Raise its maxHosts, or run fewer servers." }],
  [
    "InDoubt",
    { code: "ProviderInDoubt", nextStep: "Check the provider, its Secret, and that every gateway can reach it." },
  ],
  ["Unattended", { code: "NotServed", nextStep: "Check that a gateway runs and reaches NATS." }],
  ["Deleting", { code: "Deleting", nextStep: "Its matches play to their end first." }],
]);

const AFTER_SETBACK = {
  refused: "Check the provider's quotas and capacity. An edit of the pool's spec is tried at once.",
  neverJoined:
    "Check that a new machine boots, starts its agent with the variables that it is given, and reaches NATS.",
  shortOfDisk: "Give new machines a larger disk, or put the agent's --data on one.",
};

function adviceOn({ state, data: { setback } }: Pool): Pick<Cause, "code" | "nextStep"> {
  if (state === "BackingOff" && setback) return { code: "MachinesFail", nextStep: AFTER_SETBACK[setback.cause] };
  return ADVICE.get(state) ?? { code: "Waiting" };
}

function explainMachine({ data: { spec } }: Pool, machine: Machine, facts: Facts): Cause[] {
  const { name, stage, since, message, doubtedSince } = machine;
  const host = facts.get("Host", "", name);
  const [age, askHost] = [ageOf(since, facts), `${command(`why host ${name}`)} says more.`];
  const waiting = (what: string, nextStep?: string): Cause[] => [
    { code: "Waiting", message: sentence(`the machine ${name} ${what}`), nextStep },
  ];
  if (doubtedSince !== undefined && host?.state !== "Ready" && stage !== "Returning") {
    const what = `The machine ${name} has not been heard since the pool found it, or was restored. It may hold matches, so it is not given back.`;
    return [{ code: "UnknownMachine", message: what, nextStep: "Let its agent join, or remove it at the provider." }];
  }
  if (host && isSilent(host)) {
    const what = `The host ${name} is ${host.state}. Its machine is given back once it is Lost and holds no match, or its provider no longer lists it.`;
    return [{ code: "SilentHost", message: what, nextStep: askHost }];
  }
  switch (stage) {
    case "Requested":
      return waiting(`was asked for ${age} ago, and ${message ?? "its provider does not list it yet"}`);
    case "Starting":
      return waiting(
        `has been starting for ${age}, and must join within ${formatDuration(spec.joinTimeoutSeconds * 1000)}`,
      );
    case "Emptying": {
      const { servers = 0, heldServers = 0 } = host?.data.status ?? {};
      const left = `has been emptying for ${age}, and has ${counted(heldServers, "match", "matches")} left`;
      const free = servers - heldServers;
      return free > 0 ? waiting(`${left}, and ${counted(free, "free server")} to move`, askHost) : waiting(left);
    }
    case "Retiring":
      return waiting(`has been retiring for ${age}`, askHost);
    case "Returning":
      return waiting(`is being given back, since ${message}. It is forgotten once its provider surely has it no more`);
    case "Running": {
      if (!host || !isClosedByOther(host.data)) return [];
      const fate = host.data.spec.drain
        ? "is being drained, and is given back once empty"
        : "was cordoned by hand, so it is neither counted on nor given back";
      return [{ code: "Cordoned", message: `The host ${name} ${fate}.`, nextStep: askHost }];
    }
  }
}

export function explainHostPool(pool: Pool, facts: Facts): Finding {
  const { name, state, data } = pool;
  const { readyHosts, desiredHosts, message } = data.status;
  const ofMachines = data.machines
    .flatMap((machine) => explainMachine(pool, machine, facts))
    .slice(0, MACHINES_SHOWN_MAX);
  const advice = adviceOn(pool);
  const isWell = advice.code === "AllIsWell";
  const own =
    isWell && ofMachines.length > 0
      ? []
      : [{ ...advice, message: sentence(isWell ? `all is well: ${message}` : message) }];
  return {
    summary: `HostPool ${name} is ${state}. It wants ${counted(desiredHosts, "host")}, and has ${readyHosts} that ${readyHosts === 1 ? "takes" : "take"} servers.`,
    causes: [...own, ...ofMachines],
  };
}

/** What each pool whose hosts these servers could use is doing about them. */
export function explainPoolsFor(server: { namespace: string; spec: DefaultedGameServerSpec }, facts: Facts): Cause[] {
  return [...facts.list("HostPool")].flatMap((pool): Cause[] => {
    const { name, data } = pool;
    if (
      hostMismatch(server.spec.template.spec, {
        name: "",
        labels: { [OS_LABEL]: "linux", ...labelsOf(name, data.spec) },
      })
    )
      return [];
    const misfit = misfitOf(server, pool);
    if (misfit) {
      const message = `HostPool ${name} asks for no machine for this, since a new one would be a host ${misfit.message}.`;
      const learnt = data.sample ? " It goes by its last machine, until its spec is edited." : "";
      return [
        { code: "Unplaced", message: message + learnt, nextStep: "Change the template, or the pool's machines." },
      ];
    }
    const advice = adviceOn(pool);
    const isHelping = data.machines.some(isExpected) || advice.code !== "AllIsWell";
    return isHelping
      ? [
          {
            ...advice,
            code: advice.code === "AllIsWell" ? "Waiting" : advice.code,
            message: sentence(`HostPool ${name}: ${data.status.message}`),
          },
        ]
      : [];
  });
}
