import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { get as getPlain } from "node:http";
import { get as getSecure } from "node:https";
import path from "node:path";
import { connect } from "node:tls";
import { afterAll, beforeAll, expect, test } from "vitest";
import { SOURCE_JSON_BYTES_MAX } from "../../../protocol/resources/index.js";
import { BODY_BYTES_MAX } from "../../../services/gateway/http/bodies.js";
import { createAuthority, hashToken, issueCertificate, tlsFilesIn } from "../../../services/lib/pki/index.js";
import {
  configMap,
  record,
  removal,
  startJournalRig,
  type JournalRig,
  type RigGateway,
} from "../../support/gateway.js";
import { until } from "../../support/wait.js";

const credential = (name: string, spec: object) =>
  record("Credential", name, { spec: { spec: { tokenSha256: hashToken(name), ...spec } } }, { namespace: "" });

let rig: JournalRig;
let gateway: RigGateway;
beforeAll(async () => {
  rig = await startJournalRig();
  gateway = await rig.addGateway();
  await rig.append([
    credential("viewer", { role: "viewer" }),
    credential("team-viewer", { role: "viewer", namespaces: ["team"] }),
    credential("team-admin", { role: "admin", namespaces: ["team"] }),
    credential("team-allocator", { role: "allocator", namespaces: ["team"] }),
    credential("join", { role: "join" }),
    credential("host", { role: "host" }),
    credential("expired", { role: "admin", expiresAt: "2020-01-01T00:00:00Z" }),
    configMap("hidden", {}, "other"),
  ]);
});
afterAll(() => rig.stop());

const AGONES = "/apis/agones.dev/v1";
const STADION = "/apis/stadion.dev/v1alpha1";
const ALLOCATION = "/apis/allocation.agones.dev/v1";

test.each([
  [null, "GET", "/apis", 401],
  ["made-up", "GET", `${AGONES}/fleets`, 401],
  ["expired", "GET", `${AGONES}/fleets`, 401],
  ["join", "GET", "/apis", 403],
  ["host", "GET", `${STADION}/hosts`, 403],
  ["viewer", "GET", `${AGONES}/fleets`, 200],
  ["viewer", "POST", `${AGONES}/namespaces/team/fleets`, 403],
  ["viewer", "PATCH", `${AGONES}/namespaces/team/fleets/a/scale`, 403],
  ["viewer", "POST", `${AGONES}/namespaces/team/fleets/a/rollout`, 403],
  ["viewer", "DELETE", `${AGONES}/namespaces/team/gameservers`, 403],
  ["viewer", "POST", `${ALLOCATION}/namespaces/team/gameserverallocations`, 403],
  ["viewer", "GET", "/api/v1/namespaces/team/secrets", 403],
  ["viewer", "GET", "/api/v1/watch/secrets", 403],
  ["viewer", "GET", `${STADION}/credentials/viewer`, 403],
  ["team-viewer", "GET", `${AGONES}/namespaces/team/fleets`, 200],
  ["team-viewer", "GET", `${STADION}/hosts`, 200],
  ["team-viewer", "GET", `${AGONES}/namespaces/other/fleets`, 403],
  ["team-viewer", "GET", `${AGONES}/fleets?fieldSelector=metadata.namespace=team`, 403],
  ["team-viewer", "GET", "/api/v1/namespaces/other", 403],
  ["team-admin", "GET", "/api/v1/namespaces/team/secrets", 200],
  ["team-admin", "POST", `${STADION}/credentials`, 403],
  ["team-admin", "POST", `${STADION}/namespaces/team/credentials`, 404],
  ["team-admin", "PATCH", `${STADION}/hosts/a`, 403],
  ["team-admin", "DELETE", "/api/v1/namespaces/other", 403],
  ["team-admin", "GET", "/api/v1/namespaces/team/configmaps/..%2Fother%2Fhidden", 404],
  ["team-allocator", "GET", `${AGONES}/namespaces/team/gameservers`, 403],
  ["team-allocator", "POST", `${ALLOCATION}/namespaces/other/gameserverallocations`, 403],
])("with the token %s, %s %s is %i", async (token, method, url, code) => {
  const { status } = await gateway.api(method, url, { token, body: method === "GET" ? undefined : {} });
  expect(status).toBe(code);
});

test.each([
  ["another namespace", { metadata: { name: "a", namespace: "other" } }],
  ["another kind", { apiVersion: "stadion.dev/v1alpha1", kind: "Credential", metadata: { name: "a" } }],
])("a body cannot name %s than the path", async (_what, body) => {
  const reply = await gateway.api("POST", "/api/v1/namespaces/team/configmaps", { token: "team-admin", body });
  expect([reply.status, reply.body.message]).toEqual([400, expect.stringContaining("in the path")]);
});

test("a revoked token is refused at once, and its open watch ends without the next change", async () => {
  const shortLived = credential("soon-revoked", { role: "viewer" });
  await rig.append([shortLived]);
  const url = "/api/v1/namespaces/watched/configmaps";
  const watch = await gateway.watch(`${url}?watch=true`, { token: "soon-revoked" });
  expect(watch.status).toBe(200);
  await rig.append([removal(shortLived), configMap("after", {}, "watched")]);
  expect((await gateway.api("GET", url, { token: "soon-revoked" })).status).toBe(401);
  await watch.ended;
  expect(watch.events).toEqual([]);
});

test("an idle watch ends when its token expires", async () => {
  await rig.append([credential("expiring", { role: "viewer" })]);
  const watch = await gateway.watch(`${AGONES}/fleets?watch=true`, { token: "expiring" });
  expect(watch.status).toBe(200);
  await rig.append([credential("expiring", { role: "viewer", expiresAt: new Date(Date.now() + 700).toISOString() })]);
  await watch.ended;
  expect((await gateway.api("GET", `${AGONES}/fleets`, { token: "expiring" })).body.message).toContain("expired");
});

test.each([
  [{}, 200],
  [{ origin: "http://example.com" }, 403],
  [{ origin: "null" }, 403],
  [{ origin: "http://127.0.0.1:1" }, 403],
  [{ host: "example.com" }, 403],
  [{ host: "127.0.0.1.example.com" }, 403],
])("in dev, the plain listener answers %j with %i", async (headers, code) => {
  const [response] = await once(
    getPlain({ host: "127.0.0.1", port: gateway.ports.http, path: "/healthz", headers, agent: false }),
    "response",
  );
  expect(response.resume().statusCode).toBe(code);
});

test.each([
  ["/api/v1/namespaces", BODY_BYTES_MAX],
  ["/api/v1/namespaces/team/configmaps", SOURCE_JSON_BYTES_MAX],
])("a body past the limit is refused at %s", async (path, bytesMax) => {
  const body = { data: { big: "x".repeat(bytesMax) } };
  const reply = await gateway.api("POST", path, {
    body,
    headers: { connection: "keep-alive" },
  });
  expect([reply.status, reply.body.reason]).toEqual([413, "RequestEntityTooLarge"]);
});

test("a client certificate counts only from a listed authority, and only as an allocator", async () => {
  const studio = await createAuthority();
  const clientCa = path.join(rig.dir, "studio.pem");
  writeFileSync(clientCa, studio.cert);
  const { ports } = await rig.addGateway({ tls: { ...tlsFilesIn(rig.dir), clientCaFiles: [clientCa] } });
  const statusWith = async (pair: object, url: string) => {
    const options = { host: "127.0.0.1", port: ports.api, path: url, ca: rig.authority.cert, ...pair };
    const [response] = await once(getSecure(options), "response");
    return response.resume().statusCode;
  };
  const listed = await issueCertificate(studio, "matchmaker", ["matchmaker"]);
  expect([await statusWith(listed, "/apis"), await statusWith(listed, `${AGONES}/fleets`)]).toEqual([200, 403]);
  expect([await statusWith({}, "/apis"), await statusWith({}, "/apis")]).toEqual([401, 401]);
});

test("a new certificate is served without a restart", async () => {
  const servedName = async () => {
    const socket = connect({ host: "127.0.0.1", port: gateway.ports.api, ca: rig.authority.cert });
    await once(socket, "secureConnect");
    const name = socket.getPeerCertificate().subject.CN;
    socket.destroy();
    return name;
  };
  expect(await servedName()).toBe("first");
  await rig.issueCertificate("second");
  await until(async () => (await servedName()) === "second", "the new certificate is served");
});
