import type { NatsConnection } from "nats";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { startLoneHost, type LoneHost, type LoneServer } from "./lone-host.js";
import { startNats, type TestNats } from "./nats.js";
import { until } from "./wait.js";

type Options = Parameters<typeof startLoneHost>[1];

interface Hosts {
  /** Starts a host that ends with the present test. */
  (options?: Options): Promise<LoneHost>;
  /** One host for all the tests of a `describe`. */
  shared(options?: Options): LoneHost;
}

/** One NATS for a file's tests. */
export function useHosts(): Hosts {
  let server: TestNats;
  let nats: NatsConnection;
  beforeAll(async () => void (nats = await (server = await startNats()).connect()));
  afterAll(() => server.stop());
  const start = async (options?: Options) => {
    const host = await startLoneHost(nats, options);
    onTestFinished(() => host.close());
    return host;
  };
  const shared = (options?: Options) => {
    let host: LoneHost | undefined;
    beforeAll(async () => void (host = await startLoneHost(nats, options)));
    afterAll(() => host?.close());
    return new Proxy({} as LoneHost, { get: (_target, key: keyof LoneHost) => host![key] });
  };
  return Object.assign(start, { shared });
}

/** A shell script, with its dollar signs kept from Kubernetes' expansion. */
export const sh = (script: string) => ({ command: ["sh", "-c", script.replaceAll("$", () => "$$")] });

export const NO_HEALTH = { health: { disabled: true } };

export const logged = (game: LoneServer, text: string, container?: string) =>
  until(async () => (await game.log(container)).includes(text), `the log has "${text}"`);

export const faultsOf = (game: LoneServer) => game.reports.flatMap(({ fault }) => fault ?? []);
