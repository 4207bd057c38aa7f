import { once } from "node:events";
import { LOG_ENDING_PREFIX } from "../../../protocol/words.js";
import { connect, UnreachableError, type Api, type ClusterOptions } from "../../lib/api-client/api.js";
import { withServerOrMatch } from "./servers.js";
import { pathOf, type Target } from "./targets.js";
import { print } from "../../lib/terminal/terminal.js";

export interface LogsOptions extends ClusterOptions {
  follow?: boolean;
  container?: string;
  tail?: number;
  tailBytes?: number;
}

export async function logs(words: string[], options: LogsOptions): Promise<void> {
  const api = await connect(options);
  await withServerOrMatch(api, words, (target) => printLog(api, target, options));
}

async function printLog(api: Api, { kind, name }: Required<Target>, options: LogsOptions): Promise<void> {
  const { follow, container, tail, tailBytes } = options;
  const query = {
    follow: follow ? "true" : undefined,
    container,
    tailLines: tail?.toString(),
    tailBytes: tailBytes?.toString(),
  };
  let lastLine = "";
  for await (const line of api.lines(pathOf(kind, api.namespace, name, "log"), { query })) {
    print(line);
    lastLine = line;
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
  if (follow && !lastLine.startsWith(LOG_ENDING_PREFIX)) {
    throw new UnreachableError(`the gateway ended the log before ${name} ended: run the command again`);
  }
}
