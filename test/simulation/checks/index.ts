import type { World } from "../../support/world.js";
import { AnswerChecks } from "./answers.js";
import { AuditChecks } from "./audit.js";
import { Drains } from "./drains.js";
import { MatchChecks } from "./matches.js";
import { NoSdkChecks } from "./no-sdk.js";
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
  drains: Drains;
  matches: MatchChecks;
  noSdk: NoSdkChecks;
}

export function startChecks(world: World): Checks {
  checkAllocationTotals(world);
  const drains = new Drains(world);
  const servers = new ServerChecks(world, drains);
  const matches = new MatchChecks(world, drains);
  const answers = new AnswerChecks(servers);
  return {
    servers,
    answers,
    drains,
    matches,
    noSdk: new NoSdkChecks(world),
    writes: new WriteChecks(world),
    audit: new AuditChecks(world),
    releases: new ReleaseChecks(world),
  };
}
