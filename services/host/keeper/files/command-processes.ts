import { comesTrue } from "../../../lib/system/index.js";
import { send } from "../process/process-group.js";
import { hasVariable, liveProcesses } from "../process/process-table.js";

/** Marks the processes of one command that runs beside a game, in a container too. */
export const COMMAND_VARIABLE = "STADION_EXEC";
const KILL_WAIT_MS = 5000;

/** Also those that have left the command's process group. */
export async function killCommand(id: string): Promise<void> {
  await comesTrue(() => {
    const marked = liveProcesses({ fresh: true }).filter(({ pid }) => hasVariable(pid, COMMAND_VARIABLE, id));
    return marked.filter(({ pid }) => send(pid, "SIGKILL")).length === 0;
  }, KILL_WAIT_MS);
}
