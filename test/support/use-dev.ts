import { afterAll, beforeAll, beforeEach } from "vitest";
import { startDev, type Dev, type DevOptions } from "./dev.js";

/** One `stadion dev` for all the tests of a file or a `describe`. Its log is printed when one of them fails. */
export function useDev(options?: DevOptions): Dev {
  let dev: Dev | undefined;
  beforeAll(async () => void (dev = await startDev(options)));
  beforeEach(({ onTestFailed }) => onTestFailed(() => console.error(dev?.log())));
  afterAll(() => dev?.stop());
  return new Proxy({} as Dev, { get: (_target, key: keyof Dev) => dev![key] });
}
