import type { World } from "../../support/world.js";
import { AnswerChecks } from "./answers.js";
import { AuditChecks } from "./audit.js";
import { ReleaseChecks } from "./releases.js";
import { ServerChecks } from "./servers.js";
import { checkAllocationTotals } from "./totals.js";
import { WriteChecks } from "./writes.js";

export interface Checks {
  servers: ServerChecks;
  answers: AnswerChecks;
  writes: WriteChecks;
  audit: AuditChecks;
  releases: ReleaseChecks;
}

export function startChecks(world: World): Checks {
  checkAllocationTotals(world);
  const servers = new ServerChecks(world);
  const answers = new AnswerChecks(servers);
  return {
    servers,
    answers,
    writes: new WriteChecks(world),
    audit: new AuditChecks(world),
    releases: new ReleaseChecks(world),
  };
}
