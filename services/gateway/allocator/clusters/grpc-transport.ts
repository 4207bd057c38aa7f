/** Calls to other clusters' allocators, over gRPC as Agones makes them. */
import { isIP } from "node:net";
import { checkServerIdentity } from "node:tls";
import { isDeepStrictEqual } from "node:util";
import { Client, credentials, Metadata, status as Code, type MethodDefinition, type ServiceError } from "@grpc/grpc-js";
import { z } from "zod";
import { failure, type Failure } from "../../../../protocol/errors.js";
import { CLUSTER_ANSWER_MS, GIVE_BACK_OUTCOMES } from "../../../../protocol/messages/index.js";
import { HIDDEN } from "../../../../protocol/secrets/index.js";
import { cutTo } from "../../../../protocol/words.js";
import { ProxyError, proxyFor, throughProxy } from "../../../lib/outbound/index.js";
import { allocatorMethods } from "../methods.js";
import { NO_SERVER } from "../wire-call.js";
import { GIVE_BACK_METHOD, headersOf, statusOf, wireRequestOf, type WireResponse } from "./forwarded.js";
import type { ClusterLink, Connection, Transport } from "./links.js";

/** The answer is remembered, and so must fit in a turn. */
const ANSWER_BYTES_MAX = 256 * 1024;
const REASON_LENGTH_MAX = 400;
/** The cluster has taken nothing, and another copy of the request would fare the same. */
const REFUSALS = [Code.INVALID_ARGUMENT, Code.ABORTED];
/** The cluster answers, but not to us. */
const REJECTIONS = [Code.UNAUTHENTICATED, Code.PERMISSION_DENIED, Code.UNIMPLEMENTED];

const outcomesSchema = z.object({ outcomes: z.array(z.enum(GIVE_BACK_OUTCOMES)) });

interface Call {
  method: MethodDefinition<object, object>;
  message: object;
  headers?: Record<string, string>;
  deadline: number;
}

interface Answer {
  endpoint: string;
  code: Code;
  message?: object;
  /** Absent unless a server began to answer. */
  headers?: Metadata;
  details: string;
}

interface Peer {
  connection: Connection;
  /** The one that failed last is at the end. */
  endpoints: string[];
  clients: Map<string, Client>;
}

const isLoopback = (endpoint: string): boolean => /^(localhost|127(\.\d+){3}|\[::1\]):/.test(endpoint);
const bytesOf = (pem: string | undefined): Buffer | null => (pem === undefined ? null : Buffer.from(pem));

function newClient({ ca, cert, key }: Connection, endpoint: string, isPlain: boolean): Client {
  const proxy = proxyFor(new URL(`https://${endpoint}`));
  if (proxy && proxy.protocol !== "http:")
    throw new ProxyError("gRPC needs an HTTPS_PROXY that begins with http://", false);
  const host = endpoint.replace(/:\d+$/, "").replace(/^\[|\]$/g, "");
  const channel = isPlain
    ? credentials.createInsecure()
    : credentials.createSsl(bytesOf(ca), bytesOf(key), bytesOf(cert), {
        checkServerIdentity: (_name, certificate) => checkServerIdentity(host, certificate),
      });
  return new Client(`dns:${proxy ? `${proxy.hostname}:${proxy.port || 80}` : endpoint}`, channel, {
    "grpc.default_authority": endpoint,
    // The library would send an address as TLS's server name, which Node.js deprecates.
    ...(isIP(host) && !isPlain && { "grpc.ssl_target_name_override": "allocator.invalid" }),
    "grpc.use_local_subchannel_pool": 1,
    "grpc.service_config_disable_resolution": 1,
    "grpc.max_receive_message_length": ANSWER_BYTES_MAX,
    // The library would read the proxy variables in a way of its own.
    "grpc.enable_http_proxy": 0,
    ...(proxy && { "grpc.http_connect_target": `dns:${endpoint}` }),
    ...(proxy?.username && { "grpc.http_connect_creds": decodeURIComponent(`${proxy.username}:${proxy.password}`) }),
  });
}

/** By its words: Agones can be told to use another code, and the library uses this one for failures of its own. */
const hasNoServer = ({ details }: Answer): boolean => details.startsWith(NO_SERVER);
const isUnanswered = ({ code, headers }: Answer): boolean =>
  code === Code.DEADLINE_EXCEEDED || (code === Code.UNAVAILABLE && !headers);

function problemOf(answer: Answer, { token }: Connection): string {
  const { endpoint, code } = answer;
  const where = endpoint + throughProxy(new URL(`https://${endpoint}`));
  if (code === Code.DEADLINE_EXCEEDED) return `${where} did not answer in time`;
  const details = (token ? answer.details.replaceAll(token, HIDDEN) : answer.details)
    .replace(`${NO_SERVER}: `, "")
    .replace(/^No connection established\. Last error: (Error: )?|\.? *Resolution note:.*$/gs, "");
  if (hasNoServer(answer)) return cutTo(details, REASON_LENGTH_MAX);
  return cutTo(
    `${where} ${isUnanswered(answer) ? "is out of reach" : `answered ${Code[code]}`}: ${details}`,
    REASON_LENGTH_MAX,
  );
}

function failureOf(answer: Answer, connection: Connection): Failure {
  const isOutOfReach = isUnanswered(answer) || REJECTIONS.includes(answer.code);
  return failure(isOutOfReach ? "Unavailable" : "Busy", problemOf(answer, connection));
}

/** In `dev`, a policy with no certificate reaches another `dev` on this machine, whose gRPC port has no TLS. */
export function grpcTransport(isDev: boolean): Transport {
  const peers = new Map<string, Peer>();
  const hangUp = ({ clients }: Peer): void => clients.forEach((client) => client.close());

  function peerOf(connection: Connection): Peer {
    const known = peers.get(connection.policy);
    if (known && isDeepStrictEqual(known.connection, connection)) return known;
    if (known) hangUp(known);
    const peer: Peer = { connection, endpoints: connection.endpoints, clients: new Map() };
    peers.set(connection.policy, peer);
    return peer;
  }

  async function callOne(peer: Peer, endpoint: string, call: Call): Promise<Answer> {
    const { connection, clients } = peer;
    const isPlain = isDev && isLoopback(endpoint) && !connection.ca && !connection.cert;
    let client = clients.get(endpoint);
    try {
      client ??= newClient(connection, endpoint, isPlain);
    } catch (error) {
      // The library's own message is not known to be free of the key.
      const details = error instanceof ProxyError ? error.message : "tls.crt and tls.key are not a pair in PEM";
      return { endpoint, code: Code.UNAVAILABLE, details };
    }
    clients.set(endpoint, client);
    const authorization = connection.token && !isPlain ? { authorization: `Bearer ${connection.token}` } : {};
    const metadata = Metadata.fromHttp2Headers({ ...call.headers, ...authorization });
    const { method, message, deadline } = call;
    const answer = await new Promise<Answer>((resolve) => {
      let headers: Metadata | undefined;
      const settle = (error: ServiceError | null, reply?: object): void =>
        resolve({ endpoint, code: error?.code ?? Code.OK, details: error?.details ?? "", message: reply, headers });
      client
        .makeUnaryRequest(
          method.path,
          method.requestSerialize,
          method.responseDeserialize,
          message,
          metadata,
          { deadline },
          settle,
        )
        .on("metadata", (received: Metadata) => (headers = received));
    });
    // The next call dials anew: this connection may be dead, or waiting out a back-off. Calls under way go on.
    if (isUnanswered(answer) && clients.get(endpoint) === client) {
      clients.delete(endpoint);
      client.close();
      peer.endpoints = [...peer.endpoints.filter((other) => other !== endpoint), endpoint];
    }
    return answer;
  }

  /** An endpoint that is out of reach, or cannot serve, passes the call to the next. */
  async function callAny(connection: Connection, call: Call): Promise<Answer> {
    const peer = peerOf(connection);
    const [first = "", ...others] = peer.endpoints;
    let answer = await callOne(peer, first, call);
    for (const endpoint of others) if (answer.code === Code.UNAVAILABLE) answer = await callOne(peer, endpoint, call);
    return answer;
  }

  const linkTo = (connection: Connection): ClusterLink => ({
    async allocate(namespace, request, timeoutMs) {
      const answer = await callAny(connection, {
        method: allocatorMethods().Allocate,
        message: wireRequestOf(namespace, request),
        headers: headersOf(request),
        deadline: Date.now() + timeoutMs,
      });
      const header = (name: string): string | undefined => answer.headers?.get(name)[0]?.toString();
      const response: WireResponse | undefined = answer.message;
      if (response?.gameServerName) return statusOf(response, answer.endpoint, header);
      if (hasNoServer(answer) || REFUSALS.includes(answer.code))
        return { state: "UnAllocated", reason: problemOf(answer, connection) };
      return failureOf(answer, connection);
    },
    async giveBack(namespace, debts) {
      const deadline = Date.now() + CLUSTER_ANSWER_MS;
      const answer = await callAny(connection, { method: GIVE_BACK_METHOD, message: { namespace, debts }, deadline });
      if (answer.code === Code.UNIMPLEMENTED) return failure("NotApplicable", `${answer.endpoint} takes no give-back`);
      return outcomesSchema.safeParse(answer.message).data?.outcomes ?? failureOf(answer, connection);
    },
  });

  return { linkTo, close: () => peers.forEach(hangUp) };
}
