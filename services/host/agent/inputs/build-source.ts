/** Where a build comes from: its `url`, with the headers of its Secret, or the cluster's store. */
import { validateHeaderName, validateHeaderValue } from "node:http";
import { isFailure, type Failure } from "../../../../protocol/errors.js";
import type { SourceData } from "../../../../protocol/messages/host-keeper.js";
import type { ServerRef } from "../../../../protocol/messages/host-link.js";
import type {
  BuildReply,
  BuildRequest,
  SourceReply,
  SourceRequest,
} from "../../../../protocol/messages/host-requests.js";
import type { Artifact } from "../../../../protocol/resources/index.js";

export interface Gateways {
  askForSource(request: SourceRequest): Promise<SourceReply | Failure>;
  askForBuild(request: BuildRequest): Promise<BuildReply | Failure>;
}

export interface BuildAddress {
  url: URL;
  privateHeaders?: Record<string, string>;
}

/** Something that a person or the control plane has yet to supply. The server waits for it, however long that takes. */
export class NotYet extends Error {}

export interface BuildSource {
  /** For messages. It holds no credential. */
  name: string;
  /** Asked before each try, since an address runs out and a Secret may be mended. */
  locate(): Promise<BuildAddress>;
  /** What to do about a refusal with this status, or about any other failure. It may throw `NotYet` instead. */
  remedy(status?: number): string;
  /** What to do about a file with another digest. */
  mismatchRemedy: string;
}

/** Without its password and its query, where signed addresses keep their secret. */
function safeUrl(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}

function headersOf(secret: string, data: SourceData): Record<string, string> {
  const headers = Object.entries(data).map(([key, encoded]): [string, string] => {
    // A value that was made with `echo`, or read from a file, ends in a newline.
    const value = Buffer.from(encoded, "base64")
      .toString("latin1")
      .replace(/[\r\n]+$/, "");
    try {
      validateHeaderName(key);
      validateHeaderValue(key, value);
    } catch {
      throw new NotYet(`"${key}" in the Secret "${secret}" cannot be an HTTP header: give a value of one line of text`);
    }
    return [key, value];
  });
  return Object.fromEntries(headers);
}

function fromUrl(url: string, secret: string | undefined, server: () => ServerRef, gateways: Gateways): BuildSource {
  return {
    name: safeUrl(url),
    async locate() {
      if (!secret) return { url: new URL(url) };
      const { namespace } = server();
      const reply = await gateways.askForSource({ server: server(), kind: "Secret", name: secret });
      if (isFailure(reply)) throw new NotYet(`the Secret "${secret}" could not be read (${reply.error.message})`);
      if (reply.data) return { url: new URL(url), privateHeaders: headersOf(secret, reply.data) };
      const remedy = "create it, or correct spec.artifact.secretRef";
      throw new NotYet(`the Secret "${secret}" does not exist in the namespace "${namespace}": ${remedy}`);
    },
    remedy(status = 0) {
      // Some servers answer 404 to hide what is private.
      if (secret && [401, 403, 404].includes(status)) return `check the Secret "${secret}", and spec.artifact.url`;
      const asksCredential = status === 401 || status === 403;
      return `check spec.artifact.url${asksCredential ? ", or name a Secret with headers in spec.artifact.secretRef" : ""}`;
    },
    mismatchRemedy: "correct spec.artifact.sha256, or the file",
  };
}

function fromStore(sha256: string, server: () => ServerRef, gateways: Gateways): BuildSource {
  const name = `the build ${sha256.slice(0, 12)}`;
  const { namespace } = server();
  return {
    name,
    async locate() {
      const reply = await gateways.askForBuild({ server: server() });
      if (isFailure(reply)) throw new NotYet(`no address was given for ${name} (${reply.error.message})`);
      if (reply.url) return { url: new URL(reply.url) };
      const remedy = "give spec.artifact.url, or start the servers with --store and push the build";
      throw new NotYet(`${name} has no url, and the cluster has no store: ${remedy}`);
    },
    remedy(status) {
      if (status !== 404) return "check that this host reaches the store, and the servers' credentials for it";
      const remedy = `run "stadion build push -n ${namespace}" with it, or correct spec.artifact.sha256`;
      throw new NotYet(`${name} has not been pushed to the namespace "${namespace}": ${remedy}`);
    },
    mismatchRemedy: `remove builds/${namespace}/${sha256} from the store, and push it again`,
  };
}

/** `server` gives one that still waits for the build, since gateways answer only on behalf of such a one. */
export function sourceOf(
  { url, sha256, secretRef }: Artifact,
  server: () => ServerRef,
  gateways: Gateways,
): BuildSource {
  return url ? fromUrl(url, secretRef?.name, server, gateways) : fromStore(sha256.toLowerCase(), server, gateways);
}
