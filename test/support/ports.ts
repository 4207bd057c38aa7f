import { randomInt } from "node:crypto";
import { createServer } from "node:net";
import { LOOPBACK } from "../../services/lib/system/index.js";

const [FIRST_PORT, BLOCK_SIZE, BLOCK_COUNT] = [20_000, 250, 48];

export interface PortRange {
  from: number;
  to: number;
  release(): void;
}

/** Up to 249 game ports that no other test uses, in any process: whoever listens on a block's first port owns it. */
export async function reservePortRange(size = BLOCK_SIZE - 1): Promise<PortRange> {
  if (size >= BLOCK_SIZE) throw new Error(`a test gets at most ${BLOCK_SIZE - 1} ports, not ${size}`);
  const offset = randomInt(BLOCK_COUNT);
  for (let step = 0; step < BLOCK_COUNT; step++) {
    const first = FIRST_PORT + ((offset + step) % BLOCK_COUNT) * BLOCK_SIZE;
    const lock = createServer().unref();
    const isOurs = await new Promise((resolve) => {
      lock.once("error", () => resolve(false)).listen(first, LOOPBACK, () => resolve(true));
    });
    if (isOurs) return { from: first + 1, to: first + size, release: () => void lock.close() };
  }
  throw new Error("every block of game ports is taken");
}
