/** The deliberate faults that only games with `onAllocate` and a query can show. */
import type { Tampering } from "./run.js";
import { hearing, type DeliberateFault } from "./tampering.js";

function mishearing(call: string, change: (sdk: any) => void): Tampering {
  return hearing(({ reports = [] }) => {
    for (const { steps = [] } of reports) for (const { sdk } of steps) if (sdk.call === call) change(sdk);
  });
}

export const NO_SDK_FAULTS: Record<string, DeliberateFault> = {
  "a join counts as loaded once the command before its own has ended": {
    breaks: "loaded-is-true",
    make: () => mishearing("hookEnded", (sdk) => sdk.failed || sdk.allocations++),
  },
  "a failed onAllocate counts as loaded": {
    breaks: "loaded-is-true",
    says: "its command failed",
    make: () => mishearing("hookEnded", (sdk) => (sdk.failed = false)),
  },
  "a match that is found empty is ended, though an allocation has joined it since": {
    breaks: "empty-is-empty",
    firstSeed: 2,
    make: () => mishearing("endEmpty", (sdk) => (sdk.allocations += 1000)),
  },
};
