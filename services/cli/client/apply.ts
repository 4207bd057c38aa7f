import { messageOf, StadionError } from "../../../protocol/errors.js";
import type { ChangePlan } from "../../../protocol/revisions.js";
import { formatNotice } from "../../lib/manifests/index.js";
import { CHANGE_PLAN_ANNOTATION, type GameServerAllocation } from "../../../protocol/resources/index.js";
import { counted } from "../../../protocol/words.js";
import { ApiError, connect, type Api } from "../../lib/api-client/api.js";
import { applyOne, type Applied } from "./apply-one.js";
import { formatChangePlan } from "./change-plan.js";
import {
  acceptedOf,
  loadManifests,
  namespaceClashes,
  problemLines,
  refuseIfAny,
  type AcceptedManifest,
  type FileOptions,
  type Manifest,
} from "./manifests.js";
import type { ClientOptions } from "./options.js";
import { isData, printList, printObject, qualifiedName, type ApiObject } from "./output.js";
import { withProgress } from "./progress.js";
import { indent } from "../../lib/terminal/table.js";
import { note, print } from "../../lib/terminal/terminal.js";

export interface ApplyOptions extends ClientOptions, FileOptions {
  dryRun?: string;
}

const NOTHING_CHANGED = ", so nothing was changed";
/** Fewer documents than this are checked too quickly to need a progress line. */
const PROGRESS_FROM_DOCUMENTS = 20;

/** Namespaces go first, since the others may live in them, and then what a fleet's new servers read. */
function rankOf({ kind }: AcceptedManifest): number {
  return kind === "Namespace" ? 0 : kind === "Secret" || kind === "ConfigMap" ? 1 : 2;
}

export async function apply(options: ApplyOptions): Promise<void> {
  const manifests = await loadManifests(options);
  const accepted = acceptedOf(manifests).sort((a, b) => rankOf(a) - rankOf(b));
  refuseIfAny([...problemLines(manifests), ...namespaceClashes(accepted, options.namespace)], NOTHING_CHANGED);
  showNotices(manifests);
  if (accepted.length === 0) throw new StadionError("Invalid", "every document was skipped, so nothing was changed");

  const api = await connect(options);
  const isDryRun = options.dryRun !== undefined && options.dryRun !== "none";
  const dryRunResults = await dryRun(api, accepted, isDryRun);
  const results: Applied[] = [];
  const report = (result: Applied): void => {
    results.push(result);
    if (options.output === "name") printObject(result.object, "name");
    else if (!isData(options.output)) print(isDryRun ? describeDryRun(result) : describeResult(result));
  };
  if (isDryRun) dryRunResults.forEach(report);
  else for (const manifest of accepted) report(await applyOne(api, manifest).catch(stoppedAt(manifest, results)));

  const objects = results.map(({ object }) => object);
  if (isData(options.output)) {
    if (objects.length === 1) printObject(objects[0]!, options.output);
    else printList(objects, options.output);
  }
}

/** Warnings are left to the cluster, which sends the same ones. */
function showNotices(manifests: Manifest[]): void {
  const notices = manifests.flatMap((manifest) => manifest.notices);
  for (const notice of notices) {
    if (notice.code === "skipped-kind" || notice.code === "repeated-key") note(formatNotice(notice));
  }
}

/** Tries every write as a dry run, to find what only the cluster can refuse: an immutable field, a missing right. */
function dryRun(api: Api, manifests: AcceptedManifest[], isShown: boolean): Promise<Applied[]> {
  return withProgress(async (progress) => {
    const results: Applied[] = [];
    const problems: string[] = [];
    for (const [index, manifest] of manifests.entries()) {
      if (manifests.length >= PROGRESS_FROM_DOCUMENTS) progress.update(`Checking ${index + 1} of ${manifests.length}`);
      try {
        const explain = isShown ? "true" : undefined;
        results.push(await applyOne(api, manifest, { dryRun: "All", explain }));
      } catch (error) {
        if (!(error instanceof ApiError) || error.statusCode === 401 || error.statusCode >= 500) throw error;
        const isInNewNamespace = results.some(({ object, outcome }) => {
          const namespace = manifest.resource.metadata.namespace || api.namespace;
          return object.kind === "Namespace" && outcome === "created" && object.metadata.name === namespace;
        });
        if (error.statusCode === 404 && isInNewNamespace)
          results.push({ outcome: "created", object: manifest.resource });
        else problems.push(problemOf(error, manifest));
      }
    }
    refuseIfAny(problems, NOTHING_CHANGED);
    return results;
  });
}

/** The message lists every cause with its remedy; the first cause gives the line. */
function problemOf({ status, message }: ApiError, manifest: AcceptedManifest): string {
  const keys = status.details?.causes?.[0]?.field?.split(/[.[\]]+/).filter(Boolean) ?? [];
  const path = keys.map((key) => (/^\d+$/.test(key) ? Number(key) : key));
  return `${manifest.file}:${manifest.lineOf(path)}: ${message}`;
}

function stoppedAt({ file, line }: AcceptedManifest, done: Applied[]): (error: unknown) => never {
  return (error) => {
    const before = done.length > 0 ? `\n${counted(done.length, "document")} before it had been applied.` : "";
    throw new StadionError("Unavailable", `${file}:${line}: ${messageOf(error)}${before}`, { cause: error });
  };
}

function allocationStatusOf(object: ApiObject): GameServerAllocation["status"] {
  return object.kind === "GameServerAllocation" ? (object as GameServerAllocation).status : undefined;
}

function describeResult({ object, outcome }: Applied): string {
  const status = allocationStatusOf(object);
  if (!status) return `${qualifiedName(object)} ${outcome}`;
  if (status.state !== "Allocated")
    return `${qualifiedName(object)} found no server: ${status.reason ?? "none matches"}`;
  const port = status.ports?.[0] ? `:${status.ports[0].port}` : "";
  return `${qualifiedName(object)} created: ${status.gameServerName} at ${status.address}${port}`;
}

function describeDryRun({ object, outcome }: Applied): string {
  const plan = outcome === "unchanged" ? undefined : object.metadata.annotations?.[CHANGE_PLAN_ANNOTATION];
  return `${qualifiedName(object)} ${outcome} (dry run)${plan ? `\n${indent(formatChangePlan(JSON.parse(plan) as ChangePlan))}` : ""}`;
}
