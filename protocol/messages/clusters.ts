/** Allocation across clusters. Tickets decide whom to ask, and gateways, which can read Secrets, make the calls. */
import type { Address } from "../addresses.js";
import type { ClusterStop } from "../records/index.js";
import type { AllocationRequest, AllocationStatus } from "../resources/index.js";
import type { AllocationReply } from "./allocation.js";

/** How long a cluster may take to answer, beyond the time for which the request waits there. */
export const CLUSTER_ANSWER_MS = 4000;

export type ClaimedRequest = AllocationRequest & { requestId: string; claim: string };

/** From a Ticket, to any gateway. Answered with `ticket.clusterAnswered`. */
export interface ClusterQuestion extends Pick<ClusterStop, "policy" | "namespace"> {
  ticket: Address<"Ticket">;
  request: ClaimedRequest;
}

/** Only `UnAllocated` shows that nothing was taken. The failure `Unavailable` says that the cluster is out of reach. */
export interface ClusterAnswered {
  type: "ticket.clusterAnswered";
  claim: string;
  reply: AllocationReply;
}

/** How a Ticket answers its gateway, which may ask the same cluster whether the game has loaded. */
export interface ClusterGrant extends AllocationStatus {
  lentBy?: Pick<ClusterStop, "policy" | "namespace"> & { requestId: string; claim: string };
}

/** One debt, as its cluster hears of it. */
export interface GiveBack {
  requestId: string;
  claim: string;
  fleet?: string;
}

/** `Kept`: a caller has had the same grant. `Later`: ask again. */
export const GIVE_BACK_OUTCOMES = ["NothingTaken", "GivenBack", "Kept", "Later"] as const;
export type GiveBackOutcome = (typeof GIVE_BACK_OUTCOMES)[number];
export const GIVE_BACKS_MAX = 100;

/** From a gateway, to the pool or the Ticket that remembers the id. From then on, the claim takes nothing. */
export interface LoanWithdraw extends GiveBack {
  type: "loan.withdraw";
}

/** Answers `loan.withdraw` with the claims whose grants nobody holds, and which will never be repeated. */
export interface LoansWithdrawn {
  unheld: string[];
}

/** From a gateway, for such a claim. It does nothing to a match that lacks it. */
export interface MatchGiveBack {
  type: "match.giveBack";
  claim: string;
}

/** From a gateway, to the Ticket that made the debt, and again until the debt is gone. */
export interface DebtSettled {
  type: "ticket.settled";
  claim: string;
  /** For an event about the policy. */
  event?: { reason: string; message: string; warning?: true; uid?: string };
}

export type ClusterMessage = ClusterAnswered | LoanWithdraw | DebtSettled;
