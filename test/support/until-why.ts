import { expect } from "vitest";
import { formatCause } from "../../services/cli/client/why.js";
import type { Cause } from "../../protocol/explanation.js";
import type { apiClient } from "./api.js";
import { until } from "./wait.js";

const COLLECTIONS = {
  fleet: "/apis/agones.dev/v1/namespaces/default/fleets",
  gameserver: "/apis/agones.dev/v1/namespaces/default/gameservers",
  host: "/apis/stadion.dev/v1alpha1/hosts",
};

/** Asks the API until the causes, or those with the code, have these words as `stadion why` prints them. */
export async function untilWhy(
  client: ReturnType<typeof apiClient>,
  [kind, name]: [keyof typeof COLLECTIONS, string],
  words: string | RegExp,
  code?: Cause["code"],
): Promise<void> {
  async function saysIt(): Promise<true> {
    const causes: Cause[] = (await client.api("GET", `${COLLECTIONS[kind]}/${name}/why`)).body.causes;
    const texts = causes.filter((cause) => cause.code === (code ?? cause.code)).map(formatCause);
    expect(texts.join("\n\n"), JSON.stringify(causes)).toMatch(words);
    return true;
  }
  await until(saysIt, `why ${kind} ${name} says ${words}`, { everyMs: 200 });
}
