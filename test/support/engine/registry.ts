/** A registry on loopback that real engines pull from, and that can be made to fail as public ones do. */
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { blobOf, configOf, type Blob, type ImageConfig } from "./images.js";
import { REGISTRY_HOST } from "./own-engine.js";

export interface Offer {
  layer: Blob;
  config?: ImageConfig;
  /** The status, the code and the words that its manifest is refused with. */
  refusal?: [number, string, string];
  /** Sends the layer, in place of the registry. */
  send?: (response: ServerResponse, content: Buffer) => void;
}

export type Registry = Awaited<ReturnType<typeof startRegistry>>;

const TYPE = "application/vnd.docker";
const MANIFEST_TYPE = `${TYPE}.distribution.manifest.v2+json`;

function manifestOf(config: Blob, layer: Blob): Blob {
  const described = (mediaType: string, { content, digest }: Blob) => ({ mediaType, size: content.length, digest });
  const manifest = {
    schemaVersion: 2,
    mediaType: MANIFEST_TYPE,
    config: described(`${TYPE}.container.image.v1+json`, config),
    layers: [described(`${TYPE}.image.rootfs.diff.tar.gzip`, layer)],
  };
  return blobOf(Buffer.from(JSON.stringify(manifest)));
}

/** With `login`, as USER:PASSWORD, it serves nobody else. */
export async function startRegistry(login?: string) {
  /** By repository. Each has every tag. */
  const offers = new Map<string, Offer>();
  const logins = new Set<string>();

  const server = createServer(({ url = "", headers: { authorization } }, response) => {
    const refuse = (status: number, code: string, message: string) =>
      void response
        .writeHead(status, {
          "content-type": "application/json",
          "www-authenticate": 'Basic realm="test"',
          "retry-after": 0,
        })
        .end(JSON.stringify({ errors: [{ code, message }] }));
    const given = authorization && atob(authorization.replace("Basic ", ""));
    // Without a login, Podman sends an empty one.
    if (given && given !== ":") logins.add(given);
    response.setHeader("docker-distribution-api-version", "registry/2.0");
    if (login && given !== login) return refuse(401, "UNAUTHORIZED", "authentication required");
    if (url === "/v2/") return void response.end("{}");

    const [, repository = "", kind, reference] = /^\/v2\/(.+)\/(manifests|blobs)\/(.+)$/.exec(url) ?? [];
    const offer = offers.get(repository);
    if (!offer) return refuse(404, "MANIFEST_UNKNOWN", "manifest unknown");
    if (offer.refusal) return refuse(...offer.refusal);
    const config = configOf(offer.layer, offer.config ?? {});
    const blob =
      kind === "manifests" ? manifestOf(config, offer.layer) : reference === config.digest ? config : offer.layer;
    response.writeHead(200, {
      "content-type": kind === "manifests" ? MANIFEST_TYPE : "application/octet-stream",
      "content-length": blob.content.length,
      "docker-content-digest": blob.digest,
    });
    if (blob === offer.layer && offer.send) offer.send(response, blob.content);
    else response.end(blob.content);
  });
  await once(server.listen(0, REGISTRY_HOST), "listening");
  return {
    address: `${REGISTRY_HOST}:${(server.address() as AddressInfo).port}`,
    offers,
    /** Those that it was shown. */
    logins,
    stop: () => server.close().closeAllConnections(),
  };
}
