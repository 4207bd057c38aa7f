import { z } from "zod";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import { parseMatchName } from "../../../protocol/match-names.js";
import type { ExecLine } from "../../../protocol/messages/host-files.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { objectIn } from "../api/body.js";
import { isDryRun, requireRecord, type Call } from "../api/call.js";
import { openStream, type OpenStream } from "../api/streaming.js";
import { auditExec } from "../audit/acts.js";
import { closedSignal, writeAndYield } from "../http/messages.js";
import { badRequest } from "../http/status.js";
import { openChannel } from "./host-channel.js";
import { requireAdmin } from "./serve-file.js";

const COMMAND_BYTES_MAX = 64 * 1024;

const execSchema = z.strictObject({
  command: z
    .array(z.string().refine((word) => !word.includes("\0"), "it has a NUL byte"))
    .refine(([program]) => program, "give a program, and then its arguments")
    .refine(
      (words) => Buffer.byteLength(words.join(" ")) <= COMMAND_BYTES_MAX,
      `it may have ${COMMAND_BYTES_MAX} bytes`,
    ),
  container: z
    .string()
    .regex(/^[a-z0-9][a-z0-9-]{0,62}$/, "it is not a container's name")
    .optional(),
});

/** Never `Busy`, which would have the caller run the command a second time. */
function openOutput(call: Call): OpenStream {
  try {
    return openStream(call, "application/x-ndjson");
  } catch (error) {
    throw new StadionError("Unavailable", `the command was started, and then killed: ${messageOf(error)}`);
  }
}

export async function serveExec(call: Call): Promise<void> {
  const { context, name, response } = call;
  requireAdmin(call, "run a command on a game server");
  if (isDryRun(call)) throw badRequest("exec has no dry run: leave out dryRun");
  const { data, error } = execSchema.safeParse(objectIn(call));
  if (!data)
    throw badRequest(error.issues.map(({ path, message }) => `${path.join(".") || "body"}: ${message}`).join("; "));
  const match = context.model.get("GameServer", call.namespace, name) ? undefined : parseMatchName(name);
  if (match && context.model.get("GameServer", call.namespace, match.server))
    throw new StadionError("NotFound", `"${name}" is a match, and exec takes a server: name "${match.server}"`);
  const { host, meta } = (requireRecord(call) as RecordOf<"GameServer">).data;
  if (!host) throw new StadionError("NotApplicable", `"${name}" has no host yet: see \`stadion why gs ${name}\``);
  await auditExec(call, data.command);
  const target = { uid: meta.uid, container: data.container, what: { command: data.command } };
  const { replies } = await openChannel(context.nats, host, target, closedSignal(response));
  const stream = openOutput(call);
  const write = (lines: ExecLine[]): Promise<void> =>
    writeAndYield(response, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  try {
    for await (const { output = [], exitCode } of replies) {
      if (!stream.isOpen()) break;
      await write(exitCode === undefined ? output : [{ exitCode }]);
    }
  } catch (problem) {
    await write([{ error: messageOf(problem) }]);
  }
  response.end();
}
