import { setTimeout as sleep } from "node:timers/promises";
import type { Msg, NatsConnection, Subscription } from "nats";
import { decode, encode } from "../../../protocol/codec.js";
import { failureOf } from "../../../protocol/errors.js";
import { subjects } from "../../../protocol/subjects.js";
import { CLUSTER_ACCESS_PATH, type AccountOf, type ClusterAccess } from "../../lib/pki/index.js";
import type { GatewayContext, StartModule } from "../context.js";
import { CALLOUT_SUBJECT, calloutAnswerer } from "./callout.js";
import { enrolHost } from "./joining.js";
import { closeRevokedConnections } from "./revocation.js";

export interface NatsAccessOptions {
  issuerSeed: string;
  /** A connection to NATS' system account. */
  system: NatsConnection;
  /** What join tokens and allocators are told. */
  access: ClusterAccess;
  accountOf: AccountOf;
}

const REVOCATION_SWEEP_MS = 3000;
const IN_FLIGHT_MAX = 1000;

function serve(
  context: GatewayContext,
  subject: string,
  answer: (request: Msg) => Promise<Uint8Array | string>,
): Subscription {
  let inFlight = 0;
  // A queue group, because NATS expects exactly one answer to a callout.
  return context.nats.subscribe(subject, {
    queue: "gateways",
    callback(error, request) {
      // NATS clients and joining hosts both retry when there is no answer, and may then reach another gateway.
      if (error || !request.reply || inFlight >= IN_FLIGHT_MAX) return;
      inFlight++;
      answer(request)
        .then((reply) => request.respond(reply))
        .catch((thrown: unknown) => context.log.debug({ err: thrown, subject }, "left a request unanswered"))
        .finally(() => inFlight--);
    },
  });
}

async function sweepForEver(context: GatewayContext, system: NatsConnection): Promise<void> {
  for (;;) {
    await sleep(REVOCATION_SWEEP_MS, undefined, { ref: false });
    if (context.stopping.aborted) return;
    await closeRevokedConnections(context, system).catch((error: unknown) => {
      context.log.debug({ err: error }, "could not look for revoked NATS connections");
    });
  }
}

/** Authenticates NATS clients by their Credentials, and lets hosts join. */
export function natsAccessModule({ issuerSeed, system, access, accountOf }: NatsAccessOptions): StartModule {
  return (context) => {
    const answerCallout = calloutAnswerer(context, issuerSeed, accountOf);
    const subscriptions = [
      serve(context, CALLOUT_SUBJECT, async (request) => answerCallout(request.string())),
      serve(context, subjects.join, async ({ data }) =>
        encode(await enrolHost(context, decode(data)).catch(failureOf)),
      ),
    ];
    void sweepForEver(context, system);
    return {
      routes: [
        {
          listeners: ["api"],
          path: CLUSTER_ACCESS_PATH,
          async handle(request, response) {
            await context.authenticate(request);
            response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(access));
          },
        },
      ],
      stop: () => subscriptions.forEach((subscription) => subscription.unsubscribe()),
    };
  };
}
