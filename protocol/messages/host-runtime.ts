/** What an agent and its runtime know of one server. Keepers store these and outlive releases: only add to them. */
import type { DefaultedGameServerSpec, StatusPort } from "../resources/index.js";
import type { ServerRef, ServerView } from "./host-link.js";
import type { SdkCall, ServerReport } from "./host-reports.js";

export interface Placement {
  server: ServerRef;
  shard: number;
  attempt: number;
  spec: DefaultedGameServerSpec;
  /** In the order of the spec's ports. */
  ports: StatusPort[];
}

export interface Step {
  number: number;
  sdk: SdkCall;
}

export type Fault = NonNullable<ServerReport["fault"]>;

/** Each of these replaces the one before it. */
export interface ServerFacts extends Pick<ServerReport, "fault" | "exit" | "note"> {
  phase: "accepted" | "running" | "ended";
  /** True while the runtime fetches what the server needs, so that it does not count among the games that are starting. */
  preparing?: boolean;
  /** Those that the last view did not show. */
  steps: Step[];
}

export interface KeptServer {
  placement: Placement;
  view: ServerView;
  facts: ServerFacts;
}

export function isHeldView({ state }: ServerView): boolean {
  return state === "Allocated" || state === "Reserved";
}

/** True once the record is past caring about the game's calls or its health. */
export function isLeavingView({ state, deletedAt }: ServerView): boolean {
  return deletedAt !== undefined || state === "Shutdown" || state === "Unhealthy" || state === "Error";
}

export function stepsAfter(steps: Step[], view: ServerView): Step[] {
  return (steps[0]?.number ?? Infinity) > view.lastStep ? steps : steps.filter((step) => step.number > view.lastStep);
}

/** Such a fault ends a free server. One that is held plays on. */
export function sparesMatch({ code }: Fault): boolean {
  return code === "KeeperLost" || code === "WrongPort";
}
