import { z } from "zod";
import { integer, noted, text, texts } from "./fields.js";
import { ON_ALLOCATE_SECONDS, QUERY_TYPES } from "./game-probe.js";

const port = noted(text, { expected: "the name of one of the server's ports" })
  .optional()
  .describe("The name of one of the server's ports. Default: the first.");
// YAML reads an unquoted 0xFF as a number.
const bytes = noted(text, { expected: 'text, or hex in quotes, such as "0xff00"' });
const command = texts.describe("The program and its arguments. $(NAME) expands as in the container's command.");

export const gameProbeSchema = z.object({
  query: z
    .object({ type: z.enum(QUERY_TYPES).describe("The protocol that the game answers."), port })
    .optional()
    .describe("Passes when the game answers its query protocol, which also gives status.players.count."),
  // An empty one is still a check.
  tcp: noted(z.object({ port }), { zeroCounts: true })
    .optional()
    .describe("Passes when the port accepts a connection."),
  udp: z
    .object({
      port,
      send: bytes.describe("The datagram to send: text, or hex after 0x."),
      expect: bytes.optional().describe("A part of the answer, in the same form. Default: any answer passes."),
    })
    .optional()
    .describe("Passes when the game answers a datagram."),
  httpGet: noted(z.object({ port, path: text.optional().describe("Default /.") }), { zeroCounts: true })
    .optional()
    .describe("Passes on an HTTP status from 200 to 399."),
  exec: z.object({ command }).optional().describe("Passes when the command exits with 0 beside the game."),
  logLine: text.optional().describe("An RE2 regular expression. The server is Ready once a line of output matches."),
  endWhenEmptySeconds: integer(1)
    .optional()
    .describe("With query: a match is Finished once it has had no player for this long."),
});
export type GameProbe = z.infer<typeof gameProbeSchema>;

export const onAllocateSchema = z.object({
  command,
  timeoutSeconds: integer(1, ON_ALLOCATE_SECONDS.max)
    .optional()
    .describe(`The command is killed after this long. Default ${ON_ALLOCATE_SECONDS.default}.`),
});
export type OnAllocate = z.infer<typeof onAllocateSchema>;
