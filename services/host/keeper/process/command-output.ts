/** Runs the command of a `stadion exec`, or of `spec.onAllocate`, under the process runtime. */
import { chownSync, closeSync, constants, openSync, rmSync, writeFileSync } from "node:fs";
import { Socket } from "node:net";
import path from "node:path";
import { messageOf, StadionError } from "../../../../protocol/errors.js";
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";
import { killCommand } from "../files/command-processes.js";
import type { Command, Exit } from "../launcher.js";
import { makeNamedPipe } from "./named-pipe.js";
import type { ProcessGroup } from "./process-group.js";
import { ProgramError, type Outputs } from "./start-program.js";

/** As a shell's. */
const CANNOT_RUN_CODE = 127;

/** A real pipe, since a program cannot open the /dev/stdout of one of Node's, which are sockets. */
async function makePipe(file: string, owner: GameUser | undefined): Promise<{ reader: Socket; writer: number }> {
  try {
    await makeNamedPipe(file, owner);
    const fd = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
    const writer = openSync(file, "w");
    return { reader: new Socket({ fd, writable: false }), writer };
  } finally {
    rmSync(file, { force: true });
  }
}

/** A file, so that the keeper never waits for a command that does not read. */
function openInput(file: string, input: Buffer, owner: GameUser | undefined): number {
  try {
    writeFileSync(file, input, { mode: 0o600 });
    if (owner) chownSync(file, owner.uid, owner.gid);
    return openSync(file, "r");
  } finally {
    rmSync(file, { force: true });
  }
}

/** `folder` is one that only the keeper can reach. Resolves once all of the output has been passed on. */
export async function runCommand(
  { id, input, signal, write }: Command,
  folder: string,
  user: GameUser | undefined,
  start: (outputs: Outputs, input?: number) => Promise<ProcessGroup>,
): Promise<Exit> {
  const writers: number[] = [];
  const copies: Promise<void>[] = [];
  let group: ProcessGroup;
  let inputFile: number | undefined;
  try {
    for (const stream of ["stdout", "stderr"] as const) {
      const { reader, writer } = await makePipe(path.join(folder, `${id}.${stream}`), user);
      writers.push(writer);
      signal.addEventListener("abort", () => reader.destroy());
      const copy = async (): Promise<void> => {
        for await (const data of reader) await write(stream, data as Buffer);
      };
      // It fails only when the caller has gone.
      copies.push(copy().catch(() => {}));
    }
    inputFile = input && openInput(path.join(folder, `${id}.stdin`), input, user);
    group = await start(writers as Outputs, inputFile);
  } catch (error) {
    if (!(error instanceof ProgramError)) throw new StadionError("NotApplicable", messageOf(error));
    await write("stderr", Buffer.from(`${error.message}\n`));
    return { code: CANNOT_RUN_CODE };
  } finally {
    for (const writer of writers) closeSync(writer);
    if (inputFile !== undefined) closeSync(inputFile);
  }
  const kill = (): void => group.signal("SIGKILL");
  if (signal.aborted) kill();
  signal.addEventListener("abort", kill);
  const exit = await group.exited;
  await killCommand(id);
  await Promise.all(copies);
  return exit;
}
