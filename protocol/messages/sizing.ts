/** What the size rules of one plan share. */
export interface Sizing {
  replicas: number;
}

/** How many free servers a set should have, in terms of F: the fleet's replicas less all its held servers. */
export type SizeRule = { rule: "full" } | { rule: "none" };
