import { StadionError } from "../../../protocol/errors.js";
import type { Explanation } from "../../../protocol/explanation.js";
import { formatDuration } from "../../../protocol/resources/durations.js";
import type { Host, HostSpec } from "../../../protocol/resources/index.js";
import { timestampOf } from "../../../protocol/views/metadata.js";
import { counted } from "../../../protocol/words.js";
import { connect, type Api } from "../../lib/api-client/api.js";
import type { ClientOptions } from "./options.js";
import { printOutcome } from "./output.js";
import { withProgress } from "./progress.js";
import { isHeld, listServers } from "./servers.js";
import { parseNameOf, pathOf } from "./targets.js";
import { pollUntil } from "./watch.js";

export interface DrainOptions extends ClientOptions {
  wait?: boolean;
  timeout?: number;
  /** In milliseconds from now. */
  deadline?: number;
}

export async function cordon(words: string[], options: ClientOptions): Promise<void> {
  const { host } = await changeHost(words, { unschedulable: true }, options);
  printOutcome(host, "cordoned", options.output);
}

export async function uncordon(words: string[], options: ClientOptions): Promise<void> {
  const { host } = await changeHost(words, { unschedulable: false, drain: false }, options);
  printOutcome(host, "uncordoned", options.output);
}

export async function drain(words: string[], options: DrainOptions): Promise<void> {
  const { api, path, host } = await changeHost(words, { unschedulable: true, drain: true }, options);
  const until = host.spec.drainDeadline ? `; the matches left at ${host.spec.drainDeadline} will be ended` : "";
  if (!options.wait && options.timeout === undefined) return printOutcome(host, `draining${until}`, options.output);

  const { name } = host.metadata;
  let latest = host;
  let waitsFor = "";
  const isEmpty = await withProgress((progress) =>
    pollUntil(async () => {
      latest = await api.get<Host>(path);
      if (!latest.spec.drain) throw new StadionError("Conflict", `host ${name} was uncordoned before it was empty`);
      // The host's own count is a heartbeat old, and the records may not yet show a start: both must say "none".
      const servers = await listServers(api, undefined, { fieldSelector: `status.nodeName=${name}` });
      const held = servers.filter(isHeld).length;
      const free = Math.max(servers.length, latest.status?.servers ?? 0) - held;
      // A host that has been drained is often thrown away, and its last matches' dumps with it.
      const isUploading = held + free === 0 && (await hasFilesToStore(api, path));
      const waits = [
        held > 0 && `${counted(held, "match", "matches")} to finish`,
        free > 0 && `${counted(free, "free server")} to go`,
        isUploading && `its logs and files to reach the store (see "stadion why host ${name}")`,
      ];
      const silence = latest.status?.state === "Ready" ? "" : ` (the host is ${latest.status?.state})`;
      waitsFor = `waiting for ${waits.filter(Boolean).join(" and ")}${silence}`;
      const isDone = held + free === 0 && !isUploading;
      if (!isDone) progress.update(`Draining host ${name}: ${waitsFor}`);
      return isDone;
    }, options.timeout),
  );
  if (isEmpty) return printOutcome(latest, "drained", options.output);
  const after = formatDuration(options.timeout ?? 0);
  throw new StadionError("Unavailable", `host ${name} is not empty after ${after}: ${waitsFor}. It goes on draining`);
}

async function hasFilesToStore(api: Api, hostPath: string): Promise<boolean> {
  return (await api.get<Explanation>(`${hostPath}/why`)).causes.some(({ code }) => code === "FilesWaiting");
}

async function changeHost(
  words: string[],
  spec: HostSpec,
  options: DrainOptions,
): Promise<{ api: Api; path: string; host: Host }> {
  const { kind, name } = parseNameOf("hosts", words);
  const api = await connect(options);
  const path = pathOf(kind, undefined, name);
  const { deadline } = options;
  // By the cluster's clock and rounded up, so that no match gets less than was asked for.
  const drainDeadline =
    deadline === undefined ? undefined : timestampOf(Math.ceil(((await api.time(path)) + deadline) / 1000) * 1000);
  return { api, path, host: await api.mergePatch<Host>(path, { spec: { ...spec, drainDeadline } }) };
}
