import { setTimeout as sleep } from "node:timers/promises";
import { WHOLE_CLUSTER } from "../../protocol/audit.js";
import { messageOf } from "../../protocol/errors.js";
import { addAuditEntry, type GatewayContext, type StartModule } from "../gateway/index.js";
import { KEEP_DAYS } from "../lib/history/index.js";
import { readJsonFile } from "../lib/system/index.js";
import type { ServerFile } from "./init.js";

const LOOK_EVERY_MS = 2000;
const DAY_MS = 86_400_000;

/**
 * Records the `init --renew` and `--rotate` that the server's file tells of. Every gateway does so at every start:
 * readers see entries with one id and one time as one.
 */
export function auditKeyChanges(serverFile: string, keepDays: number = KEEP_DAYS.audit): StartModule {
  async function follow(context: GatewayContext): Promise<void> {
    const recorded = new Set<string>();
    while (!context.stopping.aborted) {
      try {
        for (const { id, ...change } of readJsonFile<ServerFile>(serverFile)?.changes ?? []) {
          if (recorded.has(id) || change.at < Date.now() - keepDays * DAY_MS) continue;
          await addAuditEntry(context, { ...change, ...WHOLE_CLUSTER }, { id, isRequired: true });
          recorded.add(id);
        }
      } catch (error) {
        context.log.debug(`will try again to record a change of the cluster's keys: ${messageOf(error)}`);
      }
      await sleep(LOOK_EVERY_MS, undefined, { ref: false });
    }
  }
  return (context) => {
    void follow(context);
    return {};
  };
}
