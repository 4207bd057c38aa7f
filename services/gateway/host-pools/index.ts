import { randomUUID } from "node:crypto";
import { decode } from "../../../protocol/codec.js";
import { StadionError } from "../../../protocol/errors.js";
import type { PoolErrand } from "../../../protocol/messages/index.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { subjects } from "../../../protocol/subjects.js";
import type { GatewayContext, GatewayModule } from "../context.js";
import { Errands } from "./errands.js";
import { secretValues, type Provider } from "./provider.js";
import { webhookProvider } from "./webhook.js";

type Pool = RecordOf<"HostPool">;

function providersOf({ model, options }: GatewayContext): (pool: Pool) => Promise<Provider> {
  // An EC2 client keeps its connections and the credentials that it has found.
  const clients = new Map<string, { madeFrom: string; provider: Provider }>();
  return async ({ name, data: { meta, spec } }) => {
    const { webhook, ec2 } = spec.provider;
    if (webhook) {
      const { url, secretRef, caBundle } = webhook;
      return webhookProvider(name, {
        url,
        headers: secretRef && secretValues(model, secretRef),
        ca: caBundle && atob(caBundle),
      });
    }
    if (ec2) {
      const keys = ec2.secretRef && secretValues(model, ec2.secretRef);
      const [madeFrom, known] = [JSON.stringify([meta.uid, ec2, keys]), clients.get(name)];
      if (known?.madeFrom === madeFrom) return known.provider;
      // Loaded late, since most clusters never need the SDK.
      const provider = new (await import("./ec2.js")).Ec2Provider({ name, uid: meta.uid }, ec2, keys);
      clients.set(name, { madeFrom, provider });
      return provider;
    }
    if (options.localProvider) return webhookProvider(name, options.localProvider);
    throw new StadionError("NotApplicable", "the provider local exists in `stadion dev` alone: use webhook or ec2");
  };
}

export function startHostPools(context: GatewayContext): GatewayModule {
  const { nats, model, actors, log, options } = context;
  const errands = new Errands({
    model,
    actors,
    log,
    newUid: randomUUID,
    joining: options.joining,
    providerOf: providersOf(context),
  });
  const subscription = nats.subscribe(subjects.poolErrands, {
    queue: "gateways",
    callback: (error, { data }) => void (error ?? errands.run(decode(data) as PoolErrand)),
  });
  return { stop: () => subscription.unsubscribe() };
}
