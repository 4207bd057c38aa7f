import type { Reason } from "../../protocol/records/index.js";
import { counted } from "../../protocol/words.js";
import type { Cause } from "../../protocol/explanation.js";
import { sentence } from "./facts.js";

type Advice = Pick<Cause, "code" | "nextStep">;

const LABEL: Advice = {
  code: "NoMatchingLabel",
  nextStep: `Start an agent with that --label, label a host with "kubectl label host", or change the hosts that the template asks for.`,
};
const CLOSED: Advice = {
  code: "Cordoned",
  nextStep: 'Add a host, or open one again with "stadion uncordon HOST". "stadion get hosts" lists them.',
};

/** By the code of the commonest obstacle, whether the pool foresaw it or a host refused. */
const ADVICE = new Map<string, Advice>([
  ["NoHosts", { code: "NoHost", nextStep: 'Add a host with "stadion agent".' }],
  ["NoFreePort", { code: "NoFreePort", nextStep: "Add a host, widen an agent's --port-range, or run fewer servers." }],
  [
    "NoPortRange",
    { code: "NoFreePort", nextStep: "Give an agent a --port-range of that name, or change the port's range." },
  ],
  [
    "NotEnoughMemory",
    { code: "NotEnoughMemory", nextStep: "Add a host, or lower resources.requests.memory in the template." },
  ],
  ["NotEnoughCpu", { code: "NotEnoughCpu", nextStep: "Add a host, or lower resources.requests.cpu in the template." }],
  [
    "NotEnoughDisk",
    { code: "NotEnoughDisk", nextStep: 'Free some space, or add a host. "stadion why host HOST" says what takes it.' },
  ],
  [
    "NotEnoughStorage",
    { code: "NotEnoughDisk", nextStep: "Add a host, or lower resources.requests.ephemeral-storage in the template." },
  ],
  [
    "FieldRefused",
    {
      code: "FieldRefused",
      nextStep: 'Change the template, or add a host that honours it. "stadion validate" lists every such field.',
    },
  ],
  ["NoMatchingLabel", LABEL],
  ["NodeSelector", LABEL],
  ["HostsCordoned", CLOSED],
  ["HostCordoned", CLOSED],
  ["HostDraining", CLOSED],
  [
    "HostsSilent",
    {
      code: "SilentHost",
      nextStep: 'Bring a host back. "stadion get hosts" shows which are silent, and "stadion why host HOST" why.',
    },
  ],
]);

export function explainUnplaced(servers: number, reason: Reason): Cause {
  const advice = ADVICE.get(reason.code) ?? {
    code: "Unplaced",
    nextStep: '"stadion describe hosts" shows what each has free.',
  };
  const subject = counted(servers, "server waits", "servers wait");
  return { ...advice, message: `${subject} for a host. ${sentence(reason.message)}` };
}
