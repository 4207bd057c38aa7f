import { existsSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import type Docker from "dockerode";
import { messageOf, StadionError } from "../../../../protocol/errors.js";
import { errorCode } from "../../../lib/system/index.js";

const ANSWER_WAIT_MS = 120_000;
const FIRST_ANSWER_WAIT_MS = 20_000;
const UNIX = "unix://";
const REMEDY = "start Docker or Podman's socket, name its socket in DOCKER_HOST, or use --runtime process";

const CONNECT_PROBLEMS: Record<string, string> = {
  ENOENT: `there is no such socket: ${REMEDY}`,
  ECONNREFUSED: `nothing listens there: ${REMEDY}`,
  EACCES: "this user may not use it: join the socket's group, or run as root",
};

/** Docker, or Podman through its Docker-compatible API. */
export interface Engine {
  socket: string;
  /** Gives up on a request that gets no answer. */
  api: Docker;
  /** For answers that last as long as a container does. */
  streams: Docker;
}

/** Only a local engine will do, since containers mount this host's folders and sockets. */
export function engineSocket(environment: NodeJS.ProcessEnv, exists: (file: string) => boolean = existsSync): string {
  for (const variable of ["DOCKER_HOST", "CONTAINER_HOST"]) {
    const address = environment[variable];
    if (!address) continue;
    if (address.startsWith(`${UNIX}/`)) return address.slice(UNIX.length);
    const remedy = `the engine must be on this machine, so give its socket, such as ${UNIX}/var/run/docker.sock`;
    throw new StadionError("Invalid", `${variable} is "${address.replace(/\/\/.*@/, "//")}": ${remedy}`);
  }
  const folders = ["/var/run", environment.XDG_RUNTIME_DIR].filter(Boolean);
  const usual = ["docker.sock", "podman/podman.sock"].flatMap((name) => folders.map((folder) => `${folder}/${name}`));
  const found = usual.find((file) => exists(file));
  if (found) return found;
  throw new StadionError("Unavailable", `no container engine has a socket at ${usual.join(" or ")}: ${REMEDY}`);
}

async function bodyOf(answer: IncomingMessage): Promise<unknown> {
  const body = await buffer(answer);
  return body.length > 0 && answer.headers["content-type"]?.includes("json") ? JSON.parse(body.toString()) : body;
}

/** Has the client take every answer as a stream. Left to itself, it never settles a request whose answer is cut short. */
function readingToTheEnd(client: Docker): Docker {
  const dial = client.modem.dial.bind(client.modem);
  client.modem.dial = (request, done = () => {}) => {
    if (request.isStream) return dial(request, done);
    dial({ ...request, isStream: true }, (error, answer) => {
      if (error) return done(error, null);
      bodyOf(answer as IncomingMessage).then(
        (body) => done(null, body as object),
        (cause: Error) => done(cause, null),
      );
    });
  };
  return client;
}

/** Sends nothing yet. */
export async function engineAt(socket: string, answerWaitMs = ANSWER_WAIT_MS): Promise<Engine> {
  // Loaded late, so that a keeper of the process runtime stays small.
  const { default: Client } = await import("dockerode");
  // Without `host`, dockerode would prefer an address from the environment.
  const address = { socketPath: socket, host: undefined, protocol: "http" as const };
  const api = readingToTheEnd(new Client({ ...address, timeout: answerWaitMs }));
  return { socket, api, streams: readingToTheEnd(new Client(address)) };
}

/** The HTTP status of the engine's refusal. Undefined if it did not answer. */
export function statusOf(error: unknown): number | undefined {
  return (error as { statusCode?: number } | undefined)?.statusCode;
}

export function unlessMissing(error: unknown): undefined {
  if (statusOf(error) !== 404) throw error;
}

/** Whether the engine is away, or fell silent or hung up before its answer was whole. */
export function isUnanswered(error: unknown): boolean {
  const { syscall } = (error ?? {}) as NodeJS.ErrnoException;
  return syscall === "connect" || ["ECONNRESET", "EPIPE", "ABORT_ERR"].includes(errorCode(error) ?? "");
}

/** The engine's own words, without dockerode's guess at what the status means. */
export function engineProblem({ socket }: Engine, error: unknown): string {
  if (!isUnanswered(error))
    return messageOf(error)
      .replace(/^\(HTTP code \d+\) .*? - /, "")
      .trim();
  return `no container engine answers at ${socket}: ${CONNECT_PROBLEMS[errorCode(error) ?? ""] ?? `${messageOf(error)}: ${REMEDY}`}`;
}

/** This host's engine, once it has answered. */
export async function findEngine(): Promise<Engine> {
  if (process.platform !== "linux") {
    throw new StadionError("Invalid", "the container runtime needs Linux: use --runtime process, or a Linux machine");
  }
  const engine = await engineAt(engineSocket(process.env));
  try {
    await engine.api.listContainers({ limit: 1, abortSignal: AbortSignal.timeout(FIRST_ANSWER_WAIT_MS) });
    return engine;
  } catch (error) {
    const problem = engineProblem(engine, error);
    const refusal = `what answers at ${engine.socket} is no working container engine (${problem}): ${REMEDY}`;
    throw new StadionError("Unavailable", statusOf(error) ? refusal : problem);
  }
}
