import type { RecordOf } from "../../protocol/records/index.js";
import type { Cause } from "../../protocol/explanation.js";
import { behind } from "./behind.js";
import { command, sentence, type Facts, type Finding } from "./facts.js";

type Autoscaler = RecordOf<"FleetAutoscaler">;

/** Reasons for not scaling that are normal. */
const WAITS = ["SeekingFleet", "AwaitingWebhook", "ScheduleInactive", "ScaleDownDelayed"];

const REMEDIES = new Map([
  ["FleetMissing", "Create that fleet in the same namespace, or correct spec.fleetName."],
  ["WebhookUnreachable", "Check that the webhook runs, and that every server of the cluster can reach its URL."],
  ["WebhookWrong", "The webhook must answer with status 200 and a response, as for Agones."],
]);

export function explainAutoscaler(autoscaler: Autoscaler, facts: Facts): Finding {
  const { name, namespace, data } = autoscaler;
  const { fleetName } = data.spec;
  const { ableToScale, desiredReplicas, message = "it follows its policy" } = data.status;
  const does = ableToScale ? `sizes fleet ${fleetName} at ${desiredReplicas}` : `leaves fleet ${fleetName} as it is`;
  const troubles = troublesOfAutoscaler(autoscaler);
  const since = data.soughtSince ?? Date.parse(data.status.lastScaleTime ?? "");
  const wait =
    autoscaler.state === "Scaling"
      ? `take the size ${desiredReplicas}`
      : autoscaler.state === "SeekingFleet" && "answer";
  if (wait && troubles.length === 0)
    troubles.push(behind(autoscaler, `fleet ${fleetName} to ${wait}`, since || data.meta.createdAt, facts));
  const nextStep = `${command(`why fleet ${fleetName}`, namespace)} explains its fleet.`;
  const allIsWell: Cause = { code: "AllIsWell", message: sentence(`all is well: ${message}`), nextStep };
  return { summary: `FleetAutoscaler ${name} ${does}.`, causes: troubles.length > 0 ? troubles : [allIsWell] };
}

export function troublesOfAutoscaler({ name, data: { status } }: Autoscaler): Cause[] {
  const { reason = "", message = reason, ableToScale } = status;
  const subject = `FleetAutoscaler ${name}`;
  if (reason === "AtMaximum") {
    const bound = message.includes("maxCapacity") ? "maxCapacity" : "maxReplicas";
    const atMaximum = sentence(`${subject} is at its maximum: ${message.replace("at its maximum: ", "")}`);
    const nextStep = `Raise ${bound} in its policy, if the hosts have room.`;
    return [{ code: "AutoscalerAtMaximum", message: atMaximum, nextStep }];
  }
  if (WAITS.includes(reason)) return [{ code: "Waiting", message: sentence(`${subject} waits: ${message}`) }];
  if (ableToScale) return [];
  const nextStep = REMEDIES.get(reason) ?? "Correct its policy. Until then the fleet keeps its size.";
  return [{ code: "AutoscalerFailing", message: sentence(`${subject} cannot scale: ${message}`), nextStep }];
}
