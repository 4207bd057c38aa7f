import {
  POOL_HOSTS_MAX,
  POOL_LABEL,
  type Ec2ProviderSpec,
  type HostPool,
  type HostPoolSpec,
  type ProviderSecretRef,
  type WebhookProviderSpec,
} from "../host-pool.js";
import { SUBDOMAIN_LENGTH_MAX } from "../labels.js";
import type { Field } from "../problems.js";
import { parsePercent, parseQuantity } from "../quantities.js";
import {
  checkDnsLabel,
  checkExactlyOne,
  checkHttpUrl,
  checkLabels,
  checkName,
  isBase64,
  type RuleContext,
} from "./common.js";

const PROVIDERS = ["local", "webhook", "ec2"] as const;
const HEADROOM_PERCENT_MAX = 1000;
/** They travel in a machine's user data, which EC2 limits to 16 KiB. */
const LABELS_MAX = 20;
const MEMORY_BYTES_MIN = 2 ** 20;
const ANOTHER_POOL = "its machines would be forgotten: make another HostPool, and delete this one";

function checkSize({ minHosts, maxHosts, headroom }: HostPoolSpec, at: Field): void {
  if (minHosts > maxHosts && at.child("maxHosts").isSound)
    at.child("minHosts").invalid(minHosts, "must not be above maxHosts", `lower it to ${maxHosts}, or raise maxHosts`);
  const [amount = -1, most] =
    typeof headroom === "string" ? [parsePercent(headroom), HEADROOM_PERCENT_MAX] : [headroom, POOL_HOSTS_MAX];
  if (at.child("headroom").isSound && !(amount >= 0 && amount <= most)) {
    const detail = `must be a share up to ${HEADROOM_PERCENT_MAX}%, or a number of hosts up to ${POOL_HOSTS_MAX}`;
    at.child("headroom").invalid(headroom, detail, "write a value such as 20%, or a number without quotes");
  }
}

function checkHost({ labels = {}, cpu, memory }: HostPoolSpec["host"], at: Field): void {
  checkLabels(labels, at.child("labels"));
  if (Object.keys(labels).length > LABELS_MAX) at.child("labels").tooMany(Object.keys(labels).length, LABELS_MAX);
  if (Object.hasOwn(labels, POOL_LABEL))
    at.child("labels").entry(POOL_LABEL).forbidden(undefined, "the pool sets this label itself", "remove it");
  if (at.child("cpu").isSound && !((parseQuantity(cpu) ?? 0) > 0))
    at.child("cpu").invalid(cpu, "must be above 0", "give one machine's cores, such as 8");
  if (at.child("memory").isSound && !((parseQuantity(memory) ?? 0) >= MEMORY_BYTES_MIN))
    at.child("memory").invalid(memory, "must be at least 1Mi", "give one machine's memory with its unit, such as 32Gi");
}

function checkSecretRef(reference: ProviderSecretRef | undefined, at: Field): void {
  if (!reference || !at.isSound) return;
  checkName(reference.name, SUBDOMAIN_LENGTH_MAX, at.child("name"));
  checkDnsLabel(reference.namespace, at.child("namespace"));
}

/** A request for a machine carries its join token. */
function checkPrivateUrl(url: string, at: Field): void {
  if (at.isSound) checkHttpUrl(url, at);
  if (!URL.canParse(url)) return;
  const { protocol, hostname, origin } = new URL(url);
  if (protocol === "http:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname))
    at.invalid(origin, "join tokens would travel in the clear", "use https://");
}

function checkWebhook({ url, secretRef, caBundle }: WebhookProviderSpec, at: Field): void {
  checkPrivateUrl(url, at.child("url"));
  checkSecretRef(secretRef, at.child("secretRef"));
  if (caBundle !== undefined && !isBase64(caBundle))
    at.child("caBundle").invalid(caBundle, "must be base64", "encode the PEM file with `base64 -w0`");
}

function checkEc2(ec2: Ec2ProviderSpec, previous: Ec2ProviderSpec | undefined, at: Field): void {
  if (at.child("region").isSound) checkDnsLabel(ec2.region, at.child("region"));
  if (previous && previous.region !== ec2.region)
    at.child("region").invalid(ec2.region, "field is immutable", ANOTHER_POOL);
  for (const field of ec2.launchTemplate ? [] : (["imageId", "instanceType"] as const))
    if (!ec2[field]) at.child(field).required("", "give it, or a launchTemplate that has it");
  if (ec2.endpoint !== undefined) checkPrivateUrl(ec2.endpoint, at.child("endpoint"));
  checkSecretRef(ec2.secretRef, at.child("secretRef"));
}

function checkProvider(
  provider: HostPoolSpec["provider"],
  previous: HostPoolSpec["provider"] | undefined,
  at: Field,
): void {
  checkExactlyOne(provider, PROVIDERS, at);
  const [was, is] = [previous, provider].map((each) => PROVIDERS.find((name) => each?.[name]));
  if (was && is && was !== is) at.invalid(is, `the provider is ${was}, and cannot change`, ANOTHER_POOL);
  if (provider.webhook) checkWebhook(provider.webhook, at.child("webhook"));
  if (provider.ec2) checkEc2(provider.ec2, previous?.ec2, at.child("ec2"));
}

export function admitHostPool(pool: HostPool, { at, previous }: RuleContext<HostPool>): HostPool {
  const { spec } = pool;
  checkSize(spec, at.child("spec"));
  checkHost(spec.host, at.child("spec", "host"));
  checkProvider(spec.provider, previous?.spec.provider, at.child("spec", "provider"));
  return pool;
}
