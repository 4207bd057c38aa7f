/** The keeper's and the agent's side of main.ts. */
import { spawn, type ChildProcess, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import type { Duplex } from "node:stream";
import { messageOf } from "../../../../protocol/errors.js";
import { errorCode, packageRoot } from "../../../lib/system/index.js";
import { PLAN_DESCRIPTOR, SET_UP, type ConfineFailure, type ConfinePlan } from "./plan.js";

const CONFINE_MAIN = path.join(packageRoot, "dist/services/host/keeper/confine/main.js");
const ENDED_EARLY =
  `\`node ${CONFINE_MAIN}\`, which sets it up, ended early: check that Stadion is still installed there, ` +
  "with the package koffi for this machine, and that the host has memory and processes to spare";

/** The process could not be set up, as opposed to a program that could not be run. Its message holds no secret. */
export class ConfineError extends Error {}

export interface Confined {
  child: ChildProcess;
  /** Settles once the child is the plan's program, or has given up. */
  started: Promise<void>;
}

/** `marks` are variables by which the process can be found until it has the plan's. */
export function startConfined(
  plan: ConfinePlan,
  outputs: (number | "ignore")[],
  marks: SpawnOptions["env"] = {},
  input: number | "ignore" = "ignore",
): Confined {
  const child = spawn(process.execPath, [CONFINE_MAIN], {
    cwd: "/",
    env: marks,
    detached: true,
    stdio: [input, ...outputs, "pipe"],
  });
  async function converse(): Promise<void> {
    if (child.pid === undefined) {
      const code = errorCode((await once(child, "error"))[0]);
      throw new ConfineError(`the host cannot start ${process.execPath} to set it up (${code})`);
    }
    const channel = child.stdio[PLAN_DESCRIPTOR] as Duplex;
    let answer = "";
    // If it dies before it has read the plan, the missing answer says so.
    channel.on("error", () => {}).on("data", (chunk: Buffer) => (answer += chunk.toString()));
    await new Promise((resolve) => channel.on("close", resolve).end(JSON.stringify(plan)));
    if (answer === SET_UP) return;
    if (!answer) throw new ConfineError(ENDED_EARLY);
    const { message, code } = JSON.parse(answer) as ConfineFailure;
    throw code ? Object.assign(new Error(message), { code }) : new ConfineError(message);
  }
  return { child, started: converse() };
}

/** Why this host cannot carry out such a plan, if it cannot. */
export async function tryConfining(plan: Partial<ConfinePlan>): Promise<string | undefined> {
  if (process.platform !== "linux") return "this is not Linux";
  const { child, started } = startConfined({ argv: [], env: {}, cwd: "/", ...plan }, ["ignore", "ignore"]);
  return Promise.all([once(child, "exit"), started]).then(() => undefined, messageOf);
}
