import type { NatsConnection } from "nats";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { startLoneHost, type LoneHost, type LoneServer } from "./lone-host.js";
import { startNats, type TestNats } from "./nats.js";
import { until } from "./wait.js";

/** One NATS for a file's tests. The function that it returns starts a host that ends with the present test. */
export function useHosts(): (options?: Parameters<typeof startLoneHost>[1]) => Promise<LoneHost> {
  let server: TestNats;
  let nats: NatsConnection;
  beforeAll(async () => void (nats = await (server = await startNats()).connect()));
  afterAll(() => server.stop());
  return async (options) => {
    const host = await startLoneHost(nats, options);
    onTestFinished(() => host.close());
    return host;
  };
}

/** A shell script, with its dollar signs kept from Kubernetes' expansion. */
export const sh = (script: string) => ({ command: ["sh", "-c", script.replaceAll("$", () => "$$")] });

export const NO_HEALTH = { health: { disabled: true } };

export const logged = (game: LoneServer, text: string, container?: string) =>
  until(async () => (await game.log(container)).includes(text), `the log has "${text}"`);

export const faultsOf = (game: LoneServer) => game.reports.flatMap(({ fault }) => fault ?? []);
