import type { IncomingMessage } from "node:http";
import type { NatsConnection } from "nats";
import { z } from "zod";
import { isFailure } from "../../../protocol/errors.js";
import { subjects } from "../../../protocol/subjects.js";
import { answer, ask, type Cancel } from "../../lib/bus/index.js";
import { bearerToken } from "../access.js";
import type { GatewayContext } from "../context.js";
import { ApiError } from "../http/status.js";

/** The namespaces whose series a scrape is given. Absent means all of them. */
export interface MetricsReader {
  namespaces?: string[];
}

type Verdict = MetricsReader | { refusal: { code: 401 | 403; message: string } };

const ANONYMOUS: MetricsReader = { namespaces: [] };

async function readerWithToken(context: GatewayContext, token: string | undefined): Promise<MetricsReader> {
  const identity = await context.authenticateToken(token);
  context.authorize(identity, "list", "Fleet", identity.namespaces?.[0] ?? "");
  return { namespaces: identity.namespaces };
}

/** A token that is no good is refused, so that a scrape with one fails, and does not quietly lack series. */
export async function readerAtGateway(context: GatewayContext, { headers }: IncomingMessage): Promise<MetricsReader> {
  if (context.dev) return {};
  return headers.authorization === undefined ? ANONYMOUS : readerWithToken(context, bearerToken(headers.authorization));
}

/** A supervisor has no Credentials, so it asks a gateway. While none answers, the series about itself are still served. */
export async function readerAtSupervisor(nats: NatsConnection, { headers }: IncomingMessage): Promise<MetricsReader> {
  if (headers.authorization === undefined) return ANONYMOUS;
  const token = bearerToken(headers.authorization);
  const verdict = await ask<Verdict>(nats, subjects.metricsAccess, { token }, "a gateway");
  if (isFailure(verdict)) return ANONYMOUS;
  if (!("refusal" in verdict)) return verdict;
  const { code, message } = verdict.refusal;
  throw new ApiError(code, code === 401 ? "Unauthorized" : "Forbidden", message);
}

const questionSchema = z.object({ token: z.string().optional() });

export function answerSupervisors(context: GatewayContext): Cancel {
  const judge = (question: unknown): Promise<Verdict> =>
    readerWithToken(context, questionSchema.parse(question).token).catch((error: unknown) => {
      if (!(error instanceof ApiError) || (error.code !== 401 && error.code !== 403)) throw error;
      return { refusal: { code: error.code, message: error.message } };
    });
  return answer(context.nats, subjects.metricsAccess, judge, "gateways");
}
