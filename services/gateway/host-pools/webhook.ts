import { randomUUID } from "node:crypto";
import { z } from "zod";
import { attempt } from "../../../protocol/conditions/index.js";
import { spellingsOf, withoutValues } from "../../../protocol/secrets/index.js";
import { cutTo } from "../../../protocol/words.js";
import { performHttpCall } from "../../lib/outbound/index.js";
import { PROVIDER_TIMEOUT_MS, ProviderRefusal, type MachineOrder, type Provider } from "./provider.js";

export interface WebhookAddress {
  url: string;
  headers?: Record<string, string>;
  /** PEM. */
  ca?: string;
}

export type WebhookRequest = { pool: string } & (
  { action: "list" } | ({ action: "create" } & MachineOrder) | { action: "remove"; name: string }
);

const listSchema = z.object({ machines: z.array(z.object({ name: z.string() })) });
const complaintSchema = z.object({ message: z.string() });
const MESSAGE_LENGTH_MAX = 300;
/** After these a machine may exist all the same. */
const UNSURE_STATUSES = [408, 409];

export function webhookProvider(pool: string, { url, headers = {}, ca }: WebhookAddress): Provider {
  async function post(request: WebhookRequest): Promise<unknown> {
    const result = await performHttpCall({
      id: randomUUID(),
      url,
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: JSON.stringify(request),
      timeoutMs: PROVIDER_TIMEOUT_MS,
      followsRedirects: true,
      ca,
    });
    if ("problem" in result) throw new Error(`the webhook failed: ${result.problem}`);
    const { status } = result;
    const parsed = attempt((): unknown => JSON.parse(result.body));
    const body = parsed.ok ? parsed.value : undefined;
    if (status >= 200 && status < 300) return body;

    const token = request.action === "create" ? request.environment.STADION_JOIN : undefined;
    const secrets = spellingsOf([...Object.values(headers), ...(token ? [token] : [])]);
    const complaint = complaintSchema.safeParse(body).data?.message;
    const said = complaint ? ` (${cutTo(withoutValues(complaint, secrets), MESSAGE_LENGTH_MAX)})` : "";
    const isRefusal = status >= 400 && status < 500 && !UNSURE_STATUSES.includes(status);
    throw new (isRefusal ? ProviderRefusal : Error)(
      `the webhook answered "${request.action}" with status ${status}${said}`,
    );
  }

  return {
    async list() {
      const answer = listSchema.safeParse(await post({ action: "list", pool }));
      if (answer.success) return answer.data.machines.map(({ name }) => name);
      throw new Error(`the webhook did not answer "list" with JSON such as {"machines":[{"name":"${pool}-x7k2p"}]}`);
    },
    create: async (order) => void (await post({ action: "create", pool, ...order })),
    remove: async (name) => void (await post({ action: "remove", pool, name })),
  };
}
