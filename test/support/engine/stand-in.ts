/**
 * The endpoints of the Docker Engine API (version 1.41, which Podman also serves) that the container runtime uses, with
 * the statuses and stream formats of its specification. Containers are real processes in real namespaces.
 */
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, lstatSync, mkdirSync, readdirSync, mkdtempSync, rmSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { tmpdir } from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import { create as createTar } from "tar";
import { createRequestSchema, type CreateRequest } from "./create-request.js";
import { Sandbox, type Line } from "./sandbox.js";

export interface Image {
  Entrypoint?: string[];
  Cmd?: string[];
  Env?: string[];
  StopSignal?: string;
  /** USER:PASSWORD, if the registry wants a login. */
  login?: string;
  /** Runs after the pull's first progress. What it throws is the registry's error. */
  midway?: () => Promise<unknown>;
}

interface Container {
  id: string;
  name: string;
  config: CreateRequest;
  image: Image;
  sandbox?: Sandbox;
}

interface Call {
  id: string;
  query: URLSearchParams;
  body: any;
  request: IncomingMessage;
  response: ServerResponse;
}

class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

function refuse(status: number, message: string): never {
  throw new Refusal(status, message);
}

function frame(stream: number, content: string | Buffer): Buffer {
  const header = Buffer.from([stream, 0, 0, 0, 0, 0, 0, 0]);
  header.writeUInt32BE(Buffer.byteLength(content), 4);
  return Buffer.concat([header, Buffer.from(content)]);
}

function timestamp(nanoseconds: bigint): string {
  const fraction = String(nanoseconds % 1_000_000_000n).padStart(9, "0");
  return new Date(Number(nanoseconds / 1_000_000n)).toISOString().replace(/\d+Z/, `${fraction}Z`);
}

const isSet = (query: URLSearchParams, name: string) => ["1", "true"].includes(query.get(name) ?? "");
const isRunning = ({ sandbox }: Container) => sandbox !== undefined && sandbox.exitCode === undefined;
const statusOf = (each: Container) => (isRunning(each) ? "running" : each.sandbox ? "exited" : "created");
const tagged = (name: string) => (/[:@][^/]*$/.test(name) ? name : `${name}:latest`);

export type StandIn = Awaited<ReturnType<typeof startStandIn>>;

export async function startStandIn() {
  const folder = mkdtempSync(path.join(tmpdir(), "stadion-engine-"));
  const socket = path.join(folder, "engine.sock");
  const [registry, images] = [new Map<string, Image>(), new Map<string, Image>()];
  const containers = new Set<Container>();
  const execs = new Map<
    string,
    { container: Container; argv: string[]; env?: string[]; Running: boolean; ExitCode: number | null }
  >();
  const pulls: { image: string; login?: string }[] = [];
  const urls: string[] = [];

  const find = (id: string) =>
    [...containers].find((each) => each.id === id || each.name === id) ?? refuse(404, `No such container: ${id}`);
  const running = (id: string) =>
    isRunning(find(id)) ? find(id).sandbox! : refuse(409, `container ${id} is not running`);
  const imageCalled = (name: string) => images.get(tagged(name)) ?? refuse(404, `No such image: ${name}`);
  const layerOf = (id: string) => {
    const layer = path.join(folder, find(id).id);
    mkdirSync(layer, { recursive: true });
    return layer;
  };
  /** Only /mnt is a container's own. */
  const inLayer = ({ id, query }: Call) => path.join(layerOf(id), path.relative("/mnt", query.get("path") ?? ""));
  const joined = ({ HostConfig }: CreateRequest) => /^container:(.+)/.exec(HostConfig.NetworkMode)?.[1];

  /** Each gives its status and JSON, or writes the response itself. */
  const routes: Record<string, (call: Call) => Promise<[number, unknown?] | void> | [number, unknown?]> = {
    "GET /images/{id}/json"({ id }) {
      const { Entrypoint = null, Cmd = null, Env = null } = imageCalled(id);
      return [200, { Id: `sha256:${"0".repeat(64)}`, Config: { Entrypoint, Cmd, Env } }];
    },

    async "POST /images/create"({ query, request, response }) {
      const tag = query.get("tag") || refuse(500, "with no tag, an engine would pull every one");
      const name = `${query.get("fromImage")}${tag.includes(":") ? "@" : ":"}${tag}`;
      const header = request.headers["x-registry-auth"];
      const auth = header && JSON.parse(Buffer.from(String(header), "base64url").toString());
      const login = auth && `${auth.username}:${auth.password}`;
      pulls.push({ image: name, login });
      const image = registry.get(name);
      if (!image || (image.login && image.login !== login)) refuse(404, `pull access denied for ${name}`);
      const say = (message: object) => response.write(`${JSON.stringify(message)}\r\n`);
      say({ status: "Downloading", id: "layer", progressDetail: { current: 3 * 2 ** 20, total: 9 * 2 ** 20 } });
      try {
        await image.midway?.();
        images.set(name, image);
        say({ status: `Status: Downloaded newer image for ${name}` });
      } catch (error: any) {
        say({ errorDetail: { message: error.message }, error: error.message });
      }
      response.end();
    },

    "GET /containers/json"({ query }) {
      const { label = [] } = JSON.parse(query.get("filters") ?? "{}") as { label?: string[] };
      const has = ({ config }: Container, wanted: string) =>
        Object.entries(config.Labels).some(([key, value]) => wanted === key || wanted === `${key}=${value}`);
      const found = [...containers]
        .filter((each) => (isSet(query, "all") || isRunning(each)) && label.every((wanted) => has(each, wanted)))
        .map((each) => ({ Id: each.id, Names: [`/${each.name}`], Labels: each.config.Labels, State: statusOf(each) }));
      return [200, found];
    },

    "POST /containers/create"({ query, body }) {
      const { data: config, error } = createRequestSchema.safeParse(body);
      const name = query.get("name") ?? "";
      if (!config) refuse(400, error.message);
      if (!/^\/?[a-zA-Z0-9][a-zA-Z0-9_.-]+$/.test(name)) refuse(400, `Invalid container name (${name})`);
      if ([...containers].some((each) => each.name === name)) refuse(409, `the name ${name} is already in use`);
      if (joined(config) && (config.Hostname || Object.keys(config.ExposedPorts).length > 0)) {
        refuse(400, "conflicting options: a hostname or ports, and the container type network mode");
      }
      const absent = config.HostConfig.Mounts.find(({ Source }) => !existsSync(Source));
      if (absent) refuse(400, `bind source path does not exist: ${absent.Source}`);
      const container = { id: randomBytes(32).toString("hex"), name, config, image: imageCalled(config.Image) };
      containers.add(container);
      return [201, { Id: container.id, Warnings: [] }];
    },

    async "POST /containers/{id}/start"({ id }) {
      const container = find(id);
      if (isRunning(container)) return [304];
      const { config, image } = container;
      const { Entrypoint, Cmd, HostConfig } = config;
      const owner = joined(config);
      const sandbox = new Sandbox({
        argv: [...(Entrypoint ?? image.Entrypoint ?? []), ...(Cmd ?? (Entrypoint ? [] : (image.Cmd ?? [])))],
        env: [`PATH=${path.dirname(process.execPath)}:/usr/bin:/bin`, ...(image.Env ?? []), ...config.Env],
        cwd: config.WorkingDir,
        mounts: HostConfig.Mounts,
        network: owner ? running(owner) : undefined,
        memory: HostConfig.Memory,
        layer: layerOf(id),
      });
      container.sandbox = sandbox;
      await sandbox.started;
      for (const key of Object.keys(config.ExposedPorts)) {
        const [port, protocol = ""] = key.split("/");
        for (const { HostPort } of HostConfig.PortBindings[key] ?? []) {
          await sandbox.publish(Number(HostPort), Number(port), protocol);
        }
      }
      return [204];
    },

    "GET /containers/{id}/json"({ id }) {
      const container = find(id);
      const { config, image, sandbox } = container;
      const State = {
        Status: statusOf(container),
        Running: isRunning(container),
        ExitCode: sandbox?.exitCode ?? 0,
        OOMKilled: sandbox?.wasOutOfMemory ?? false,
      };
      const { HostConfig, ...Config } = config;
      return [200, { Id: container.id, State, Config: { ...Config, StopSignal: image.StopSignal }, HostConfig }];
    },

    async "POST /containers/{id}/wait"({ id, response }) {
      const { sandbox } = find(id);
      response.writeHead(200, { "content-type": "application/json" }).flushHeaders();
      response.end(JSON.stringify({ StatusCode: (await sandbox?.exited) ?? 0 }));
    },

    "POST /containers/{id}/kill"({ id, query }) {
      running(id).kill(query.get("signal") ?? "SIGKILL");
      return [204];
    },

    async "GET /containers/{id}/logs"({ id, query, response }) {
      const { sandbox } = find(id);
      const since = BigInt(query.get("since") ?? 0) * 1_000_000_000n;
      const send = ({ stream, nanoseconds, text }: Line) => {
        if (nanoseconds < since || !isSet(query, stream === 1 ? "stdout" : "stderr")) return;
        response.write(frame(stream, isSet(query, "timestamps") ? `${timestamp(nanoseconds)} ${text}` : text));
      };
      response.flushHeaders();
      sandbox?.lines.forEach(send);
      if (sandbox && isSet(query, "follow")) {
        response.once("close", () => sandbox.off("line", send));
        await sandbox.on("line", send).exited;
      }
      response.end();
    },

    async "DELETE /containers/{id}"({ id, query }) {
      const container = find(id);
      if (isRunning(container) && !isSet(query, "force")) refuse(409, "You cannot remove a running container");
      // Podman's rule, which Docker lacks.
      if ([...containers].some(({ config }) => joined(config) === container.id))
        refuse(500, "it has dependent containers");
      container.sandbox?.kill("SIGKILL");
      await container.sandbox?.exited;
      containers.delete(container);
      return [204];
    },

    "GET /containers/{id}/changes"({ id }) {
      const below = (folder: string): string[] =>
        readdirSync(path.join(layerOf(id), folder), { withFileTypes: true }).flatMap((entry) => {
          const name = path.join(folder, entry.name);
          return [name, ...(entry.isDirectory() ? below(name) : [])];
        });
      return [200, below("").map((name) => ({ Path: `/mnt/${name}`, Kind: 1 }))];
    },

    async "HEAD /containers/{id}/archive"(call) {
      const stats = lstatSync(inLayer(call), { throwIfNoEntry: false }) ?? refuse(404, "Could not find the file");
      // As Go's FileMode has them.
      const kind = stats.isDirectory() ? 2 ** 31 : stats.isSymbolicLink() ? 2 ** 27 : stats.isFIFO() ? 2 ** 25 : 0;
      const stat = { size: stats.size, mode: kind + (stats.mode & 0o777) };
      call.response.writeHead(200, { "X-Docker-Container-Path-Stat": btoa(JSON.stringify(stat)) }).end();
    },

    async "GET /containers/{id}/archive"(call) {
      const { dir, base } = path.parse(inLayer(call));
      createTar({ cwd: dir }, [base]).pipe(call.response);
    },

    "POST /containers/{id}/exec"({ id, body }) {
      const execId = randomBytes(32).toString("hex");
      running(id);
      execs.set(execId, { container: find(id), argv: body.Cmd, env: body.Env, Running: false, ExitCode: null });
      return [201, { Id: execId }];
    },

    async "POST /exec/{id}/start"({ id, response }) {
      const exec = execs.get(id) ?? refuse(404, "No such exec instance");
      const sandbox = running(exec.container.id);
      exec.Running = true;
      response.writeHead(200, { "content-type": "application/vnd.docker.raw-stream" }).flushHeaders();
      exec.ExitCode = await sandbox.exec(
        exec.argv,
        (stream, content) => new Promise((resolve) => response.write(frame(stream, content), resolve)),
        exec.env,
      );
      exec.Running = false;
      response.end();
    },

    "GET /exec/{id}/json"({ id }) {
      const { Running, ExitCode } = execs.get(id) ?? refuse(404, "No such exec instance");
      return [200, { ID: id, Running, ExitCode }];
    },
  };

  async function route(request: IncomingMessage, response: ServerResponse) {
    const { pathname, searchParams: query } = new URL(request.url!, "http://engine");
    const body = JSON.parse((await text(request)) || "{}");
    urls.push(request.url!);
    for (const [pattern, serve] of Object.entries(routes)) {
      const match = new RegExp(`^${pattern.replace("{id}", "(.+)")}$`).exec(`${request.method} ${pathname}`);
      if (match) return serve({ id: decodeURIComponent(match[1] ?? ""), query, body, request, response });
    }
    refuse(404, "page not found");
  }

  const server = createServer(async (request, response) => {
    const answer = await route(request, response).catch((error) => [error.status ?? 500, { message: error.message }]);
    if (answer) response.writeHead(answer[0], { "content-type": "application/json" }).end(JSON.stringify(answer[1]));
  });
  const comeBack = async () => void (await once(server.listen(socket), "listening"));
  async function goAway(): Promise<void> {
    if (!server.listening) return;
    server.close().closeAllConnections();
    await once(server, "close");
  }

  await comeBack();
  return {
    address: `unix://${socket}`,
    /** What can be pulled, by its name with a tag. */
    registry,
    /** What the engine has. */
    images,
    pulls,
    urls,
    containers,
    /** As when Podman's service, or Docker with live-restore, restarts: containers run on. */
    goAway,
    comeBack,
    async stop(): Promise<void> {
      await goAway();
      for (const { sandbox } of containers) sandbox?.kill("SIGKILL");
      await Promise.all([...containers].map(({ sandbox }) => sandbox?.exited));
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
