import { originOf } from "../../actors/fleet/index.js";
import { PLAIN_BYTES_MAX } from "../../protocol/codec.js";
import { failure, type Failure } from "../../protocol/errors.js";
import { sourceRequestSchema, type ArtifactsReply, type SourceReply } from "../../protocol/messages/host-requests.js";
import type { ServerRef } from "../../protocol/messages/host-link.js";
import type { RecordOf } from "../../protocol/records/index.js";
import { sourcesOfServer } from "../../protocol/resources/pod-sources.js";
import { exceededLimit, mapValues, type ConfigMap, type GameServerSpec } from "../../protocol/resources/index.js";
import { hostOfSubject, hostTopics, subjects } from "../../protocol/subjects.js";
import { specOf } from "../../protocol/views/game-server.js";
import { answer } from "../lib/bus/index.js";
import type { GatewayContext, GatewayModule } from "./context.js";
import type { ReadModel } from "./read-model/read-model.js";

const QUEUE = "gateways";

/** Not an adopted one, whose spec is only its host's word. */
export function serverOnHost(
  model: ReadModel,
  host: string,
  { namespace, name, uid }: Omit<ServerRef, "pool">,
): { server: RecordOf<"GameServer">; spec: GameServerSpec } | undefined {
  const server = model.get("GameServer", namespace, name);
  if (server?.data.meta.uid !== uid || server.data.host !== host || server.data.adopted) return undefined;
  return { server, spec: specOf(server, model.setOf(server)) };
}

/** A host may read only what is named by a server that is placed on it. NATS has authenticated the host's name. */
async function readSource(model: ReadModel, host: string, body: unknown): Promise<SourceReply | Failure> {
  const parsed = sourceRequestSchema.safeParse(body);
  if (!parsed.success) return failure("Invalid", "the request must name a server, a kind and a name");
  const { kind, name } = parsed.data;
  const { namespace } = parsed.data.server;
  await model.sync();
  const { server, spec } = serverOnHost(model, host, parsed.data.server) ?? {};
  const isNamed = spec && sourcesOfServer(spec).some((each) => each.kind === kind && each.name === name);
  if (!server || !isNamed) return failure("Forbidden", `the host "${host}" runs no server that names it`);
  const origin = originOf(model.get("Fleet", namespace, server.pool ?? ""), server.data.set, { kind, name });
  const object = model.get(kind, namespace, name);
  if (origin.from === "nowhere") return {};
  if (origin.from === "undecided" && object) return failure("Unavailable", "its Fleet has yet to read it");
  const source = origin.from === "revision" ? model.get("ConfigSnapshot", namespace, origin.snapshot.name) : object;
  const document = source?.data.spec as Pick<ConfigMap, "data" | "binaryData"> | undefined;
  if (!document) return {};
  const { data = {}, binaryData } = document;
  const encoded = kind === "Secret" ? data : mapValues(data, (text) => Buffer.from(text).toString("base64"));
  const reply = { data: { ...encoded, ...binaryData } };
  if (parsed.data.readsLarge || !exceededLimit(reply, PLAIN_BYTES_MAX)) return reply;
  return failure("Invalid", `it is too large for the agent of "${host}", which is of an earlier release: upgrade that`);
}

/** Hosts keep these builds, so that an undo needs no download. Each also keeps those of its own servers. */
async function retainedArtifacts(model: ReadModel): Promise<ArtifactsReply> {
  await model.sync();
  const templates = [
    ...[...model.list("Fleet")].flatMap(({ data }) => data.revisions.map(({ template }) => template)),
    ...[...model.list("GameServerSet")].map(({ data }) => data.spec.template),
  ];
  return { digests: [...new Set(templates.flatMap((template) => template?.spec.artifact?.sha256 ?? []))] };
}

export function startHostSecrets({ nats, model }: GatewayContext): GatewayModule {
  const serve = (topic: string, handle: Parameters<typeof answer>[2]): (() => void) =>
    answer(nats, subjects.fromAnyHost(topic), handle, QUEUE);
  const cancels = [
    serve(hostTopics.secrets, (body, subject) => readSource(model, hostOfSubject(subject), body)),
    serve(hostTopics.artifacts, () => retainedArtifacts(model)),
  ];
  return { stop: () => cancels.forEach((cancel) => cancel()) };
}
