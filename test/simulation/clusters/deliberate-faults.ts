/** Bugs in allocation across clusters, put in on purpose. */
import { hearing, type DeliberateFault } from "../tampering.js";

export const CLUSTER_FAULTS: Record<string, DeliberateFault> = {
  "a grant that reached no caller is not given back": {
    breaks: "retry-is-safe",
    firstSeed: 4,
    make: () =>
      hearing(({ message }) => {
        if (message?.type === "match.giveBack") message.claim = "another";
      }),
  },
  "a ticket takes silence for a refusal": {
    breaks: "retry-is-safe",
    firstSeed: 2,
    make: () =>
      hearing(({ message }) => {
        if (message?.type === "ticket.clusterAnswered" && message.reply.error)
          message.reply = { state: "UnAllocated", reason: "no server" };
      }),
  },
  "a give-back ends a match that others play in": {
    breaks: "match-is-safe",
    firstSeed: 4,
    make: () =>
      hearing((body, world) => {
        const match = body.message?.type === "match.giveBack" && world.get("GameServer", body.to.name)?.data.match;
        if (match) body.message = { type: "match.end", writeId: world.newUid(), matchId: match.id };
      }),
  },
};
