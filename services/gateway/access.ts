import type { IncomingMessage } from "node:http";
import { TLSSocket } from "node:tls";
import { BUILD_KIND } from "../../protocol/builds.js";
import { hasExpired, specOfCredential, type RecordOf } from "../../protocol/records/index.js";
import type { CredentialRole, Verb } from "../../protocol/resources/index.js";
import { hashToken } from "../lib/pki/index.js";
import { ApiError } from "./http/status.js";
import type { ReadModel } from "./read-model/read-model.js";

export interface Identity {
  name: string;
  role: CredentialRole;
  /** Absent means everywhere. */
  namespaces?: string[];
  /** Absent for one that cannot be revoked. */
  tokenSha256?: string;
  /** The answer goes to the console's page, which shows no secret to anybody. */
  isOnPage?: boolean;
}

export interface Access {
  /** By bearer token, or else by client certificate. Throws an `ApiError` 401. */
  authenticate(request: IncomingMessage): Promise<Identity>;
  /** Throws an `ApiError` 401. It touches the network only for a token that it does not know. */
  authenticateToken(token: string | undefined): Promise<Identity>;
  /** Throws an `ApiError`: 403, or 401 for a credential that has since ended. "" is every namespace, or none. */
  authorize(identity: Identity, verb: Verb, kind: string, namespace: string): void;
}

export function bearerToken(authorization: string | undefined): string | undefined {
  return /^Bearer +(\S+) *$/i.exec(authorization ?? "")?.[1];
}

/** The holder of a certificate from one of the client authorities. */
function certificateIdentity(commonName: string): Identity {
  return { name: `certificate:${commonName}`, role: "allocator" };
}

const READ_VERBS: Verb[] = ["get", "list", "watch"];
const CONFIDENTIAL_KINDS = ["Secret", "Credential"];
const DEPLOYED_KINDS = [
  "Fleet",
  "FleetAutoscaler",
  "AnalysisTemplate",
  "ConfigMap",
  "GameServerAllocation",
  BUILD_KIND,
];
const CREATING = new Map([
  ["Match", "end"],
  [BUILD_KIND, "push"],
]);
/** A limit to namespaces does not hide these: they belong to none, and explain why a server waits. */
const SHARED_KINDS = ["Host", "HostPool", "Region", "Shard"];
const MATCHMAKERS_KINDS = ["Fleet", "Match", "Region"];

/** Why the identity may not do this, or undefined if it may. */
export function refusalOf(
  { role, namespaces }: Identity,
  verb: Verb,
  kind: string,
  namespace: string,
): string | undefined {
  const reads = READ_VERBS.includes(verb);
  if (role === "allocator") {
    if (verb !== "create" || kind !== "GameServerAllocation") return "an allocator may only allocate";
  } else if (role === "matchmaker") {
    // The one thing to create under a match is its end.
    const creates = verb === "create" && (kind === "GameServerAllocation" || kind === "Match");
    if (!creates && !(reads && MATCHMAKERS_KINDS.includes(kind)))
      return "a matchmaker may only allocate, read fleets and regions, and read and end matches";
  } else if (role === "viewer") {
    if (!reads) return "a viewer may only read";
    if (CONFIDENTIAL_KINDS.includes(kind)) return "a viewer may not read Secrets or Credentials";
  } else if (role === "deployer") {
    if (CONFIDENTIAL_KINDS.includes(kind)) return "a deployer may neither read nor write Secrets or Credentials";
    // A CI job deletes the preview server that it has tested.
    const deletesOneServer = verb === "delete" && kind === "GameServer";
    if (!reads && !deletesOneServer && !DEPLOYED_KINDS.includes(kind)) {
      return "a deployer writes only Fleets, FleetAutoscalers, AnalysisTemplates and ConfigMaps, pushes builds, and deletes servers by name";
    }
  } else if (role !== "admin") {
    return `a ${role} credential is for agents, not for the API`;
  }
  if (namespaces === undefined || namespaces.includes(namespace)) return undefined;
  if (reads && SHARED_KINDS.includes(kind)) return undefined;
  return `it is limited to the namespaces [${namespaces.join(", ")}]`;
}

/** Secrets in an object are shown only to somebody who may write it, and who would otherwise write the gaps back. */
export function seesSecrets(identity: Identity, kind: string): boolean {
  return !identity.isOnPage && refusalOf({ ...identity, namespaces: undefined }, "update", kind, "") === undefined;
}

function unauthorized(why: string): ApiError {
  return new ApiError(401, "Unauthorized", `${why}: send a token from \`stadion credential create\``);
}

export function createAccess(model: ReadModel, adminTokenSha256: string | undefined): Access {
  let byHash: Map<string, RecordOf<"Credential">> | undefined;
  model.subscribe({
    changed: (kind) => void (kind === "Credential" && (byHash = undefined)),
    reset: () => (byHash = undefined),
  });

  function credentialOf(tokenSha256: string): RecordOf<"Credential"> | undefined {
    byHash ??= new Map(
      [...model.list("Credential")].map((each) => [specOfCredential(each).tokenSha256.toLowerCase(), each]),
    );
    return byHash.get(tokenSha256);
  }

  function identify(tokenSha256: string): Identity | undefined {
    const credential = credentialOf(tokenSha256);
    if (!credential) return undefined;
    const spec = specOfCredential(credential);
    const { role, namespaces, expiresAt } = spec;
    if (hasExpired(spec, Date.now())) {
      throw unauthorized(`the credential "${credential.name}" expired at ${expiresAt}`);
    }
    if (spec.unconfirmed) {
      const remedy = `ask an admin to run \`stadion credential confirm ${credential.name}\``;
      throw new ApiError(
        401,
        "Unauthorized",
        `the credential "${credential.name}" is off since the cluster was restored from a backup: ${remedy}`,
      );
    }
    return { name: credential.name, role, namespaces, tokenSha256 };
  }

  function mustIdentify(tokenSha256: string): Identity {
    const identity = identify(tokenSha256);
    if (!identity) throw unauthorized("the token is unknown or has been revoked");
    return identity;
  }

  async function authenticateToken(token: string | undefined): Promise<Identity> {
    if (!token) throw unauthorized("the request has no bearer token");
    const tokenSha256 = hashToken(token);
    if (tokenSha256 === adminTokenSha256) return { name: "admin", role: "admin" };
    // It may have been made or confirmed a moment ago, through another gateway.
    const known = credentialOf(tokenSha256);
    if (!known || specOfCredential(known).unconfirmed) await model.sync();
    return mustIdentify(tokenSha256);
  }

  return {
    authenticateToken,

    async authenticate({ headers, socket }) {
      const isVouchedFor = headers.authorization === undefined && socket instanceof TLSSocket && socket.authorized;
      // A resumed TLS 1.3 session counts as authorized even if it never showed a certificate.
      const subject = isVouchedFor ? socket.getPeerX509Certificate()?.subject : undefined;
      if (subject === undefined) return authenticateToken(bearerToken(headers.authorization));
      return certificateIdentity(/^CN=(.*)$/m.exec(subject)?.[1] ?? "");
    },

    authorize(identity, verb, kind, namespace) {
      const present = identity.tokenSha256 === undefined ? identity : mustIdentify(identity.tokenSha256);
      const refusal = refusalOf(present, verb, kind, namespace);
      if (refusal === undefined) return;
      const where = namespace === "" ? "at the cluster scope" : `in the namespace "${namespace}"`;
      // As in Kubernetes, a POST to a subresource counts as creating.
      const act = (verb === "create" && CREATING.get(kind)) || verb;
      throw new ApiError(403, "Forbidden", `credential "${present.name}" cannot ${act} ${kind} ${where}: ${refusal}`);
    },
  };
}
