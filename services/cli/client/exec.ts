import { once } from "node:events";
import type { ExecLine } from "../../../protocol/messages/host-files.js";
import { connect, UnreachableError } from "../../lib/api-client/api.js";
import type { ClientOptions } from "./options.js";
import { isData, printData } from "./output.js";
import { parseNameOf, pathOf } from "./targets.js";

export interface ExecOptions extends ClientOptions {
  container?: string;
}

export async function exec(server: string, command: string[], options: ExecOptions): Promise<void> {
  const { kind, name } = parseNameOf("gameservers", [server]);
  const api = await connect(options);
  const body = { command, container: options.container };
  const gathered = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  let problem = "the gateway ended the call";
  for await (const text of api.lines(pathOf(kind, api.namespace, name, "exec"), { body }, "POST")) {
    const line = JSON.parse(text) as ExecLine;
    for (const stream of ["stdout", "stderr"] as const) {
      const data = Buffer.from(line[stream] ?? "", "base64");
      if (data.length === 0) continue;
      if (isData(options.output)) gathered[stream].push(data);
      else if (!process[stream].write(data)) await once(process[stream], "drain");
    }
    problem = line.error ?? problem;
    if (line.exitCode === undefined) continue;
    const [stdout, stderr] = [gathered.stdout, gathered.stderr].map((pieces) => Buffer.concat(pieces).toString());
    if (isData(options.output)) printData({ exitCode: line.exitCode, stdout, stderr }, options.output);
    process.exitCode = line.exitCode;
    return;
  }
  throw new UnreachableError(`the command did not finish: ${problem}`);
}
