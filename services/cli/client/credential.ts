import { StadionError } from "../../../protocol/errors.js";
import { ALLOCATING_ROLES, type Credential, type CredentialRole } from "../../../protocol/resources/cluster.js";
import { formatAge, parseDuration } from "../../../protocol/resources/durations.js";
import {
  CLUSTER_ACCESS_PATH,
  formatJoinToken,
  formatKubeconfig,
  hashToken,
  newSecret,
  privateInbox,
  type ClusterAccess,
} from "../../lib/pki/index.js";
import { connect, hasStatus, type ClusterOptions, type ApiList } from "../../lib/api-client/api.js";
import { loadKubeconfig } from "../../lib/api-client/kubeconfig.js";
import type { ClientOptions } from "./options.js";
import { printData, printList } from "./output.js";
import { formatTable } from "../../lib/terminal/table.js";
import { note, print } from "../../lib/terminal/terminal.js";

const CREDENTIALS = "/apis/stadion.dev/v1alpha1/credentials";
const JOIN_EXPIRES = "24h";
const DAY_MS = 86_400_000;

export interface CreateCredentialOptions extends ClusterOptions {
  role: CredentialRole;
  namespaces?: string[];
  expires?: string;
  output: "token" | "kubeconfig" | "json";
}

function expiryOf(duration: string | undefined): string | undefined {
  if (duration === undefined) return undefined;
  const days = /^(\d{1,5})d$/.exec(duration)?.[1];
  const milliseconds = days ? Number(days) * DAY_MS : (parseDuration(duration) ?? 0);
  const expiry = new Date(Math.ceil((Date.now() + milliseconds) / 1000) * 1000);
  if (milliseconds > 0 && expiry.getUTCFullYear() < 10_000) return expiry.toISOString().replace(".000", "");
  throw new StadionError("Invalid", `--expires is "${duration}": give a time above zero, such as 90m, 12h or 30d`);
}

function limitOf({ role, namespace, namespaces }: CreateCredentialOptions): string[] | undefined {
  if (namespace === undefined && namespaces === undefined) return undefined;
  if (role === "join") throw new StadionError("Invalid", "hosts belong to no namespace: leave -n and --namespaces out");
  const names = [...new Set([namespace ?? [], namespaces ?? []].flat())];
  if (names.length > 0) return names;
  throw new StadionError("Invalid", "--namespaces is empty: name one, or leave it out for every namespace");
}

export async function createCredential(name: string, options: CreateCredentialOptions): Promise<void> {
  const { role, output } = options;
  if (role === "join" && output === "kubeconfig") {
    throw new StadionError("Invalid", "a join token has no use in a kubeconfig: leave -o out");
  }
  const namespaces = limitOf(options);
  const expiresAt = expiryOf(options.expires ?? (role === "join" ? JOIN_EXPIRES : undefined));
  const api = await connect(options);
  // Asked first, so that a failure leaves no credential whose token was never shown.
  const nats = await api.find<ClusterAccess>(CLUSTER_ACCESS_PATH);
  if (role === "join" && !nats) {
    const remedy = "give each agent --nats and --nats-creds";
    throw new StadionError(
      "NotApplicable",
      `this cluster's NATS has its own accounts, so no join token works: ${remedy}`,
    );
  }
  const secret = newSecret();
  const spec = { role, namespaces, tokenSha256: hashToken(secret), expiresAt };
  await api.request("POST", CREDENTIALS, {
    body: { apiVersion: "stadion.dev/v1alpha1", kind: "Credential", metadata: { name }, spec },
  });

  const token = role === "join" && nats ? formatJoinToken({ ...nats, secret }) : secret;
  const where = role === "join" ? "" : ` in ${namespaces?.join(", ") ?? "every namespace"}`;
  note(`Created "${name}": ${role}${where}${expiresAt ? `, until ${expiresAt}` : ""}. Its token is not shown again.`);
  const { server, tls } = await loadKubeconfig(options);
  const [address, ca] = [server.href.replace(/\/$/, ""), tls.ca?.toString()];
  if (output === "token") print(token);
  else if (output === "kubeconfig") {
    print(formatKubeconfig({ servers: [address], ca, user: name, token, namespace: namespaces?.[0] }).trimEnd());
  } else {
    const allocates = ALLOCATING_ROLES.includes(role);
    const natsOptions = allocates && nats ? { ...nats, inboxPrefix: privateInbox(name) } : undefined;
    printData({ name, role, namespaces, expiresAt, token, api: { server: address, ca }, nats: natsOptions }, "json");
  }
}

export async function listCredentials(options: ClientOptions): Promise<void> {
  const { items } = await (await connect(options)).get<ApiList<Credential>>(CREDENTIALS);
  if (options.output && options.output !== "wide") return printList(items, options.output);
  if (items.length === 0) return note("No credentials found, beside the first admin's.");
  const rows = items.map(({ metadata, spec: { role, namespaces, expiresAt, unconfirmed } }) => [
    metadata.name,
    role,
    namespaces?.join(",") ?? "*",
    expiresAt && Date.parse(expiresAt) <= Date.now() ? "expired" : unconfirmed ? "unconfirmed" : (expiresAt ?? "never"),
    formatAge(Date.now() - Date.parse(metadata.creationTimestamp ?? "")),
  ]);
  print(formatTable([["NAME", "ROLE", "NAMESPACES", "EXPIRES", "AGE"], ...rows]));
}

export async function revoke(name: string, options: ClusterOptions): Promise<void> {
  try {
    await (await connect(options)).request("DELETE", `${CREDENTIALS}/${encodeURIComponent(name)}`);
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    throw new StadionError("NotFound", `there is no credential "${name}": see \`stadion credential list\``);
  }
  print(`credential.stadion.dev/${name} revoked`);
}

export async function confirm(names: string[], options: ClientOptions & { all?: boolean }): Promise<void> {
  if (names.length > 0 === Boolean(options.all))
    throw new StadionError(
      "Invalid",
      "give either the names that `stadion credential list` shows as unconfirmed, or --all",
    );
  const api = await connect(options);
  const { items } = await api.get<ApiList<Credential>>(CREDENTIALS);
  const unknown = names.find((name) => !items.some(({ metadata }) => metadata.name === name));
  if (unknown !== undefined)
    throw new StadionError("NotFound", `there is no credential "${unknown}": see \`stadion credential list\``);
  const chosen = options.all
    ? items.filter(({ spec }) => spec.unconfirmed).map(({ metadata }) => metadata.name ?? "")
    : names;
  if (chosen.length === 0) note("No credential is waiting to be confirmed.");
  const format = options.output === "wide" ? undefined : options.output;
  const confirmed: Credential[] = [];
  for (const name of chosen) {
    const patch = { spec: { unconfirmed: null } };
    confirmed.push(await api.mergePatch<Credential>(`${CREDENTIALS}/${encodeURIComponent(name)}`, patch));
    if (!format) print(`credential.stadion.dev/${name} confirmed`);
  }
  if (format) printList(confirmed, format);
}
