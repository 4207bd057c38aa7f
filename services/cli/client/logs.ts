import { once } from "node:events";
import { connect } from "./api.js";
import type { ClusterOptions } from "./options.js";
import { parseNameOf, pathOf } from "./targets.js";
import { print } from "./terminal.js";

export interface LogsOptions extends ClusterOptions {
  follow?: boolean;
  container?: string;
  tail?: number;
}

export async function logs(words: string[], options: LogsOptions): Promise<void> {
  const { kind, name } = parseNameOf("gameservers", words);
  const api = await connect(options);
  const { follow, container, tail } = options;
  const query = { follow: follow ? "true" : undefined, container, tailLines: tail?.toString() };
  for await (const line of api.lines(pathOf(kind, api.namespace, name, "log"), { query })) {
    print(line);
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
}
