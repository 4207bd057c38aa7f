import { createHash } from "node:crypto";
import { readFileSync, readlinkSync, realpathSync } from "node:fs";
import { hostname } from "node:os";
import { StadionError } from "../../../protocol/errors.js";
import type { HostClaim } from "../../../protocol/messages/host-reports.js";
import type { AgentCoreOptions } from "./core/agent-core.js";
import type { HostFile } from "./host-file.js";
import type { Agent } from "./options.js";

export interface NameClaim extends Pick<Agent, "isAdmitted" | "refusal"> {
  core: Pick<AgentCoreOptions, "session" | "claim" | "admitted" | "refused">;
}

const digestOf = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 16);

/** Stays the same for as long as the games that an agent starts can run. A container's restart ends them too. */
function bootOfMachine(): string {
  if (process.platform !== "linux") return hostname();
  return readFileSync("/proc/sys/kernel/random/boot_id", "utf8") + readlinkSync("/proc/self/ns/pid");
}

export type Place = Pick<HostClaim, "boot" | "folder">;

export function placeOf(dataDir: string): Place {
  return { boot: digestOf(bootOfMachine()), folder: digestOf(realpathSync(dataDir)) };
}

/** Begins a session. An agent that was admitted in this very place before need not wait for the control plane. */
export function claimName(
  name: string,
  place: Place,
  hostFile: Pick<HostFile, "content" | "update" | "nextSession">,
): NameClaim {
  const { admission: kept = { name, session: hostFile.content.session ?? 0 } } = hostFile.content;
  const follows = kept.name === name ? kept.session : 0;
  const term = kept.name === name && kept.boot === place.boot && kept.folder === place.folder ? kept.term : undefined;
  const session = hostFile.nextSession();
  const keep = (given: number | undefined, last: number): void =>
    hostFile.update({ admission: { name, ...place, term: given, session: last } });
  keep(term, term === undefined ? follows : session);

  const core: NameClaim["core"] = { session, claim: { ...place, term, follows } };
  const refusal = new Promise<StadionError>((resolve) => {
    core.refused = (message) => {
      keep(undefined, follows);
      resolve(new StadionError("Conflict", message));
    };
  });
  const admitted = new Promise<true>((resolve) => {
    if (term !== undefined) resolve(true);
    core.admitted = (given) => {
      keep(given, session);
      resolve(true);
    };
  });
  return { core, refusal, isAdmitted: Promise.race([admitted, refusal.then(() => false)]) };
}

/** For `dev`, whose hosts are folders that it has locked, on a NATS of its own. */
export function takeName(hostFile: HostFile): NameClaim {
  const core = { session: hostFile.nextSession() };
  return { core, refusal: new Promise(() => {}), isAdmitted: Promise.resolve(true) };
}
