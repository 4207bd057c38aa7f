/** What the console's routes tell of the CPU and memory in use. The page imports this file, so it holds only types. */
import type { Page } from "./console.js";
import type { Use } from "./usage.js";

export type UsageOrder = "cpu" | "memory" | "name";

export interface UsageView<Row extends Use> extends Page<Row> {
  /** When the hosts answered. */
  at: number;
  /** How many, on all pages, could not be measured. */
  unknown: number;
}
