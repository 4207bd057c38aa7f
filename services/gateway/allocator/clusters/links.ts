/** How a gateway reaches the cluster that a policy names, be it another or its own. */
import { failure, type Failure } from "../../../../protocol/errors.js";
import type {
  AllocationReply,
  ClaimedRequest,
  GiveBack,
  GiveBackOutcome,
} from "../../../../protocol/messages/index.js";
import type { Secret } from "../../../../protocol/resources/index.js";
import type { ReadModel } from "../../read-model/read-model.js";
import type { Policy } from "./policies.js";

/** Neither method rejects. The failure `Unavailable` says that the cluster could not be reached, or did not answer. */
export interface ClusterLink {
  allocate(namespace: string, request: ClaimedRequest, timeoutMs: number): Promise<AllocationReply>;
  /** The failure `NotApplicable` says that the cluster knows no give-back, as Agones does not. */
  giveBack(namespace: string, debts: GiveBack[]): Promise<GiveBackOutcome[] | Failure>;
}

/** It holds credentials, and so goes into no record, message or log. */
export interface Connection {
  /** The policy's namespace and name. */
  policy: string;
  endpoints: string[];
  /** PEM. */
  ca?: string;
  cert?: string;
  key?: string;
  token?: string;
}

export interface Transport {
  linkTo(connection: Connection): ClusterLink;
  close(): void;
}

const text = (base64: string | undefined): string | undefined =>
  base64 ? Buffer.from(base64, "base64").toString() : undefined;

export function connectionOf(model: Pick<ReadModel, "get">, namespace: string, policy: Policy): Connection | Failure {
  const { name, endpoints, secretName, serverCa } = policy;
  const plain = { policy: `${namespace}/${name}`, endpoints, ca: text(serverCa) };
  if (!secretName) return plain;
  const secret = model.get("Secret", namespace, secretName)?.data.spec as Pick<Secret, "data"> | undefined;
  const unusable = (why: string): Failure => failure("Unavailable", `its Secret ${secretName} ${why}`);
  if (!secret) return unusable("does not exist");
  const [cert, key, ca, written] = ["tls.crt", "tls.key", "ca.crt", "token"].map((each) => text(secret.data?.[each]));
  const token = written?.trim();
  if (!cert !== !key || !(cert ?? token)) return unusable("needs the key token, or both tls.crt and tls.key");
  if (token !== undefined && !/^[!-~]+$/.test(token)) return unusable("has a token that no header can carry");
  return { ...plain, ca: [plain.ca, ca].filter(Boolean).join("\n") || undefined, cert, key, token };
}

/** A link that fails in one way, whatever it is asked. */
export function brokenLink(problem: Failure): ClusterLink {
  return { allocate: () => Promise.resolve(problem), giveBack: () => Promise.resolve(problem) };
}
