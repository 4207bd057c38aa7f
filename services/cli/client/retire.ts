import { auditPath, type AuditPage } from "../../../protocol/audit.js";
import { StadionError } from "../../../protocol/errors.js";
import type { Explanation } from "../../../protocol/explanation.js";
import { formatDuration } from "../../../protocol/resources/durations.js";
import { findKind, hostCredentialName, type Host } from "../../../protocol/resources/index.js";
import { connect, type Api } from "../../lib/api-client/api.js";
import type { ClientOptions } from "./options.js";
import { printOutcome, type ApiObject } from "./output.js";
import { withProgress } from "./progress.js";
import { parseNameOf, pathOf } from "./targets.js";
import { pollUntil } from "./watch.js";

export interface RetireOptions extends ClientOptions {
  timeout?: number;
}

/** The Host does the work, so this may be interrupted, and run again, at any point. */
export async function retire(words: string[], options: RetireOptions): Promise<void> {
  const { kind, name } = parseNameOf("hosts", words);
  const api = await connect(options);
  const path = pathOf(kind, undefined, name);
  const found = await api.find<Host>(path);
  if (!found) return retireDeleted(api, { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { name } }, options);
  const host = found.spec.retire ? found : await api.mergePatch<Host>(path, { spec: { retire: true } });
  await waitUntilGone(api, path, host, options);
  printOutcome(host, "retired", options.output);
}

async function waitUntilGone(api: Api, path: string, { metadata }: Host, { timeout }: RetireOptions): Promise<void> {
  const { name, uid } = metadata;
  let wait = "";
  const isGone = await withProgress((progress) =>
    pollUntil(async () => {
      const host = await api.find<Host>(path);
      if (!host || host.metadata.uid !== uid) return true;
      if (!host.spec.retire) throw new StadionError("Conflict", `the retirement of host ${name} was called off`);
      const cause = (await api.find<Explanation>(`${path}/why`))?.causes.find(({ code }) => code === "Retiring");
      if (!cause) return false;
      // Any other wait ends by itself.
      const needsPerson = host.status?.state !== "Ready" || host.status.takesNoLabels;
      wait = [cause.message, needsPerson && cause.nextStep].filter(Boolean).join(" ");
      progress.update(`Host ${name}: ${wait}`);
      return false;
    }, timeout),
  );
  if (isGone) return;
  const what = `host ${name} is still there after ${formatDuration(timeout ?? 0)}, and its retirement goes on`;
  throw new StadionError("Unavailable", `${what}. ${wait}`);
}

/** Run again after it has finished, or for a host that was deleted in another way and may have left its credential. */
async function retireDeleted(api: Api, host: ApiObject, { output }: RetireOptions): Promise<void> {
  const { name } = host.metadata;
  const path = pathOf(findKind("Credential"), undefined, hostCredentialName(name));
  if (await api.find(path)) {
    await api.request("DELETE", path);
    return printOutcome(host, "was not in the cluster, and its credential is now revoked", output);
  }
  // A misspelt name must fail, since a script may go on to switch the machine off.
  const { items } = await api.get<AuditPage>(auditPath(undefined), { query: { kind: host.kind, name } });
  if (items.some(({ verb }) => verb === "retire" || verb === "delete"))
    return printOutcome(host, "is already retired", output);
  throw new StadionError("NotFound", `there is no host ${name}, and nobody has retired one: see "stadion get hosts"`);
}
