import { once } from "node:events";
import { LOG_ENDING_PREFIX } from "../../../protocol/words.js";
import { connect, UnreachableError, type ClusterOptions } from "../../lib/api-client/api.js";
import { parseNameOf, pathOf } from "./targets.js";
import { print } from "../../lib/terminal/terminal.js";

export interface LogsOptions extends ClusterOptions {
  follow?: boolean;
  container?: string;
  tail?: number;
  tailBytes?: number;
}

export async function logs(words: string[], options: LogsOptions): Promise<void> {
  const { kind, name } = parseNameOf("gameservers", words);
  const api = await connect(options);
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
