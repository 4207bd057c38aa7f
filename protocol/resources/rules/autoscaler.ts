import { cronError, timezoneError } from "../../conditions/index.js";
import type {
  FleetAutoscaler,
  FleetAutoscalerPolicy,
  PolicyType,
  SchedulePolicy,
  WebhookPolicy,
} from "../autoscaler.js";
import { parseDuration } from "../durations.js";
import { LABEL_LENGTH_MAX } from "../labels.js";
import type { Field } from "../problems.js";
import { parsePercent } from "../quantities.js";
import { checkDnsLabel, checkHttpUrl, checkName, checkUnique, isBase64, type RuleContext } from "./common.js";

/** Buffer, Counter and List share these rules; `unit` is how their bounds are named. */
function checkBuffer(
  size: number | string,
  min: number,
  max: number,
  unit: "Replicas" | "Capacity",
  at: Field,
  isScheduled: boolean,
): void {
  const [minName, maxName] = [`min${unit}`, `max${unit}`];
  const [sizeAt, minAt, maxAt] = [at.child("bufferSize"), at.child(minName), at.child(maxName)];
  // Agones does not check a Schedule's own policy, so manifests in use have bounds that are odd but have a meaning.
  const odd = (field: Field, value: number, message: string, remedy: string): void =>
    isScheduled
      ? field.warn(`${field.name} is ${value}: ${message} (${remedy})`)
      : field.invalid(value, message, remedy);
  if (min > max && maxAt.isSound)
    minAt.invalid(
      min,
      `${minName} should be smaller than ${maxName}`,
      `lower it to ${max} or less, or raise ${maxName}`,
    );
  if (!sizeAt.isSound) return;
  if (typeof size === "string") {
    const percent = parsePercent(size) ?? 0;
    if (percent < 1 || percent > 99)
      sizeAt.invalid(
        size,
        "bufferSize should be between 1% and 99%",
        "write a value such as 20%, or a number without quotes",
      );
    if (min < 1)
      odd(
        minAt,
        min,
        `${minName} should be more than 0 when bufferSize is a percentage`,
        "set it to 1 or more: a percentage of nothing is nothing",
      );
    return;
  }
  // With no buffer and no minimum, a fleet rests at zero and grows for the requests that wait.
  const tooSmall = [
    "bufferSize should be bigger than 0",
    `set it to 1 or more; or to 0 with no ${minName}, to scale to zero`,
  ] as const;
  if (size < 0) sizeAt.invalid(size, ...tooSmall);
  if (size === 0 && min > 0) odd(sizeAt, size, ...tooSmall);
  if (max < 1 && size < 1) maxAt.invalid(max, `${maxName} should be bigger than 0`, "set it to 1 or more");
  if (max < size)
    odd(
      maxAt,
      max,
      `${maxName} should be bigger than or equal to bufferSize`,
      `raise it to ${size}, or lower bufferSize`,
    );
  if (min !== 0 && min < size)
    odd(minAt, min, `${minName} should be bigger than or equal to bufferSize`, `raise it to ${size}, or remove it`);
}

function holdsCertificate(base64: string): boolean {
  return isBase64(base64) && atob(base64).includes("-----BEGIN CERTIFICATE-----");
}

function checkWebhook({ url, service, caBundle }: WebhookPolicy, at: Field): void {
  if (url === undefined && !service && at.isSound) at.required("url should be provided", "add url, or service");
  if (url !== undefined && service)
    at.child("url").forbidden(undefined, "service and url cannot be used simultaneously", "keep one of them");
  if (url !== undefined) checkHttpUrl(url, at.child("url"));
  if (service) checkDnsLabel(service.name, at.child("service", "name"));
  if (service?.namespace) checkDnsLabel(service.namespace, at.child("service", "namespace"));
  // Hidden, because the likely slip is to paste the key in place of the certificate.
  if (caBundle && !holdsCertificate(caBundle))
    at.child("caBundle").secret().invalid(caBundle, "CA Bundle is not valid", "paste what `base64 -w0 ca.pem` prints");
}

/** An end in the past is allowed: a schedule that is over must not block edits to the rest of a chain. */
function checkSchedule({ between, activePeriod, policy }: SchedulePolicy, at: Field): void {
  if (between?.start && between.end && Date.parse(between.end) < Date.parse(between.start)) {
    at.child("between", "end").invalid(between.end, "start time must be before end time", "swap start and end");
  }
  const { timezone, startCron, duration } = activePeriod ?? {};
  const here = at.child("activePeriod");
  const zoneFault = timezone && timezoneError(timezone);
  if (zoneFault) here.child("timezone").invalid(timezone, zoneFault, "name the zone by a city, or remove it for UTC");
  const cronFault = startCron && cronError(startCron);
  if (cronFault)
    here
      .child("startCron")
      .invalid(
        startCron,
        `invalid startCron: ${cronFault}`,
        'write minute, hour, day, month and weekday, such as "0 18 * * 5"',
      );
  if (duration && (parseDuration(duration) ?? 0) <= 0)
    here.child("duration").invalid(duration, "invalid duration", "write a value such as 2h45m; a day is 24h");
  checkPolicy(policy, at.child("policy"), ["Schedule", "Chain"]);
}

const BLOCKS = {
  Buffer: "buffer",
  Counter: "counter",
  List: "list",
  Webhook: "webhook",
  Schedule: "schedule",
  Chain: "chain",
} as const;

function checkPolicy(policy: FleetAutoscalerPolicy, at: Field, notHere: PolicyType[]): void {
  const { type, buffer, webhook, schedule, chain } = policy;
  if (!at.child("type").isSound) return;
  if (notHere.includes(type)) {
    const allowed = Object.keys(BLOCKS).filter((each) => !notHere.includes(each as PolicyType));
    return at
      .child("type")
      .notSupported(type, allowed, "nest in this order: Chain, then Schedule, then another policy");
  }
  const key = BLOCKS[type];
  const here = at.child(key);
  if (!policy[key] || (key === "chain" && chain?.length === 0))
    return here.required(`${key} policy config params are missing`, `add ${key}, or change type`);
  const isScheduled = notHere.includes("Schedule");
  const capacity = key === "counter" || key === "list" ? policy[key] : undefined;
  if (capacity?.key === "") here.child("key").required("", `name a ${key} of the fleet's template`);
  if (capacity)
    checkBuffer(capacity.bufferSize, capacity.minCapacity ?? 0, capacity.maxCapacity, "Capacity", here, isScheduled);
  if (key === "buffer" && buffer)
    checkBuffer(buffer.bufferSize, buffer.minReplicas ?? 0, buffer.maxReplicas, "Replicas", here, isScheduled);
  if (key === "webhook" && webhook) checkWebhook(webhook, here);
  if (key === "schedule" && schedule) checkSchedule(schedule, here);
  if (key === "chain" && chain) {
    const ids = chain.map(({ id }) => id);
    checkUnique(ids, (index) => here.child(index, "id"), "give each entry its own id");
    chain.forEach((entry, index) => checkPolicy(entry, here.child(index), ["Chain"]));
  }
}

export function admitFleetAutoscaler(
  autoscaler: FleetAutoscaler,
  { at }: RuleContext<FleetAutoscaler>,
): FleetAutoscaler {
  const { spec } = autoscaler;
  const chain = spec.policy.chain?.map((entry, index) => ({ ...entry, id: entry.id || String(index) }));
  const policy = { ...spec.policy, ...(chain && { chain }) };
  checkName(spec.fleetName, LABEL_LENGTH_MAX, at.child("spec", "fleetName"));
  checkPolicy(policy, at.child("spec", "policy"), []);
  return { ...autoscaler, spec: { ...spec, policy } };
}
