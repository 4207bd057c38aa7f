import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import path from "node:path";
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";
import { getOwn } from "../../../../protocol/resources/json.js";
import { errorCode } from "../../../lib/system/index.js";
import { ConfineError, startConfined } from "../confine/start.js";
import type { Confinement } from "./confinement.js";
import { ProcessGroup, type GroupOptions } from "./process-group.js";
import { SERVER_VARIABLE } from "./server-processes.js";

const SPAWN_PROBLEMS: Record<string, string> = {
  ENOENT: "there is no such program on this host",
  ENOTDIR: "there is no such program on this host",
  ELOOP: "the links in its path form a loop",
  EACCES: "the game's user may not run it: check its permissions, and the agent's --game-user",
  ENOEXEC: "it is not a program for this system",
  E2BIG: "its arguments and variables are too long",
};

const NO_INTERPRETER =
  "the file is there, but what runs it is not: check a script's #! line, which must not end as on Windows (CRLF), " +
  "or that a program was built for this host's C library and processor";
const NOT_IN_PATH = 'it is in the working folder and not in PATH, so write "./" before it';
const NOT_IN_FOLDER = "there is no such program in the working folder, which holds the build if the server has one";

/** The system gives ENOENT for a missing interpreter too, and looks for a bare name only in PATH. */
function whyNotFound({ argv: [file = ""], cwd }: Program): string | undefined {
  const isThere = file !== "" && existsSync(path.resolve(cwd, file));
  if (!file.includes("/")) return isThere ? NOT_IN_PATH : undefined;
  if (isThere) return NO_INTERPRETER;
  return path.isAbsolute(file) ? undefined : NOT_IN_FOLDER;
}

/** The program itself cannot be run. Any other failure to start it is the host's. */
export class ProgramError extends Error {}

export type Outputs = [stdout: number, stderr: number];

export interface Program {
  argv: string[];
  env: Record<string, string>;
  cwd: string;
  user?: GameUser;
  confinement?: Confinement;
  /** The descriptor of its standard input. Default: none. */
  input?: number;
  /** For errors, which must not quote `argv`: a Secret may have been expanded in it. */
  shownAs: string;
}

async function start(program: Program, outputs: Outputs, options: GroupOptions): Promise<ProcessGroup> {
  const { argv, env, cwd, user, confinement } = program;
  if (!confinement) {
    // The system would report this as a missing program.
    if (!existsSync(cwd)) throw new ConfineError(`its working folder ${cwd} is gone`);
    const how = { uid: user?.uid, gid: user?.gid, cwd, env, detached: true };
    return ProcessGroup.of(
      spawn(argv[0] ?? "", argv.slice(1), { ...how, stdio: [program.input ?? "ignore", ...outputs] }),
      options,
    );
  }
  const { child, started } = startConfined(
    { ...confinement, argv, env, cwd },
    outputs,
    {
      [SERVER_VARIABLE]: env[SERVER_VARIABLE],
    },
    program.input,
  );
  if (child.pid === undefined) await started;
  const [group] = await Promise.all([ProcessGroup.of(child, options, started), started]);
  return group;
}

export async function startProgram(program: Program, outputs: Outputs, options: GroupOptions): Promise<ProcessGroup> {
  try {
    return await start(program, outputs, options);
  } catch (error) {
    const code = errorCode(error) ?? "an unknown error";
    const ofProgram = (code === "ENOENT" ? whyNotFound(program) : undefined) ?? getOwn(SPAWN_PROBLEMS, code);
    const problem = ofProgram ?? (error instanceof ConfineError ? error.message : code);
    throw new (ofProgram ? ProgramError : Error)(`cannot run ${program.shownAs}: ${problem}`, { cause: error });
  }
}
