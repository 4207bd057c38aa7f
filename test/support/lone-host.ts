import { randomUUID } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import type { NatsConnection } from "nats";
import { encode } from "../../protocol/codec.js";
import type { CommandBatch, HostCommand, ServerView } from "../../protocol/messages/host-link.js";
import {
  hostHeartbeatSchema,
  reportBatchSchema,
  type HostHeartbeat,
  type ServerReport,
} from "../../protocol/messages/host-reports.js";
import { usageReplySchema, type UsageReply } from "../../protocol/messages/host-usage.js";
import { defaultGameServerSpec, mapValues, type GameServerSpec } from "../../protocol/resources/index.js";
import { hostTopics, subjects } from "../../protocol/subjects.js";
import { readServerLogs } from "../../services/gateway/api/server-logs.js";
import { endGames, startAgent, type Agent, type AgentOptions } from "../../services/host/agent/index.js";
import { answer, ask } from "../../services/lib/bus/index.js";
import { silentLogger } from "../../services/lib/log/index.js";
import { isRunning, type ProcessIdentity } from "../../services/lib/system/index.js";
import { reservePortRange } from "./ports.js";
import { until } from "./wait.js";

export type LoneHost = Awaited<ReturnType<typeof startLoneHost>>;
export type LoneServer = ReturnType<LoneHost["start"]>;

/** Between two keepers, the system may give a game's SDK port to any other test. The new keeper then tries again. */
const PORT_WAS_TAKEN = /^.*could not listen again on the SDK port.*EADDRINUSE.*\n/gm;

export function blankView(change: Partial<ServerView> = {}): ServerView {
  const times = { createdAt: 1_700_000_000_000, generation: 1 };
  return {
    revision: 1,
    state: "Creating",
    labels: {},
    annotations: {},
    ...times,
    allocations: 0,
    lastStep: 0,
    heard: "nothing",
    ...change,
  };
}

/** A server with one port, whose game is this container. */
export function specWith(container: object, pod: object = {}, server: object = {}): GameServerSpec {
  const template = { spec: { containers: [{ name: "game", image: "game", ...container }], ...pod } };
  return { container: "game", ports: [{ name: "default", containerPort: 7654 }], template, ...server };
}

/**
 * One real agent, with its keepers, and a scripted shard that only records what it hears, makes a server Ready when it
 * asks, and otherwise does what the test says.
 */
export async function startLoneHost(nats: NatsConnection, options: Partial<AgentOptions> & { ports?: number } = {}) {
  const name = `host-${randomUUID()}`;
  const root = mkdtempSync(path.join(tmpdir(), "stadion-host-"));
  const dataDir = path.resolve(root, options.dataDir ?? ".");
  const range = await reservePortRange(options.ports ?? 50);
  const listeners = new Map<string, (report: ServerReport) => void>();
  /** Plain values, by "Secret/name" or "ConfigMap/name". */
  const sources = new Map<string, Record<string, string>>();
  let heartbeat: HostHeartbeat | undefined;
  let agent: Agent | undefined;
  let sequence = 0;

  function send(...commands: HostCommand[]): void {
    const batch: CommandBatch = {
      v: 1,
      shard: 0,
      session: heartbeat!.session,
      era: 1,
      sequence: ++sequence,
      id: sequence,
      commands,
    };
    nats.publish(subjects.toHost(name, hostTopics.commands), encode(batch));
  }

  const cancels = [
    answer(
      nats,
      subjects.fromHost(name, hostTopics.heartbeat),
      (body) => (heartbeat = hostHeartbeatSchema.parse(body)),
    ),
    answer(nats, subjects.fromHost(name, hostTopics.reports(0)), (body) => {
      for (const report of reportBatchSchema.parse(body).reports ?? []) listeners.get(report.server.uid)?.(report);
      return {};
    }),
    answer(nats, subjects.fromHost(name, hostTopics.secrets), (body: any) => {
      const values = sources.get(`${body.kind}/${body.name}`);
      return { data: values && mapValues(values, (value) => Buffer.from(value).toString("base64")) };
    }),
  ];

  async function startAnAgent(change: Partial<AgentOptions> = {}): Promise<void> {
    const before = heartbeat?.session ?? 0;
    const portRanges: AgentOptions["portRanges"] = { default: [range.from, range.to] };
    const defaults = { runtime: "process" as const, address: "127.0.0.1", dev: true, log: silentLogger, portRanges };
    agent = await startAgent({ ...defaults, ...options, nats, name, dataDir, ...change });
    await until(() => heartbeat && heartbeat.session > before, "the agent's first heartbeat");
    send({ type: "sync", id: sequence });
  }

  async function stopAgent(endGames = false): Promise<void> {
    await agent?.stop({ endGames });
    agent = undefined;
  }

  function start(spec: GameServerSpec, first: Partial<ServerView> = {}) {
    const server = { namespace: "default", name: `game-${listeners.size}`, pool: "", uid: randomUUID() };
    const reports: ServerReport[] = [];
    let view = blankView(first);
    const change = (changes: Partial<ServerView>) => (view = { ...view, ...changes, revision: view.revision + 1 });
    const show = (changes: Partial<ServerView>) => send({ type: "update", server, view: change(changes) });
    const reported = (test: (report: ServerReport) => unknown, what: string) =>
      until(() => reports.find(test), `${server.name} ${what}`).catch((error) => {
        throw new Error(`${error.message}; its last report: ${JSON.stringify(reports.at(-1))}`);
      });
    listeners.set(server.uid, (report) => {
      reports.push(report);
      const { phase, steps = [], note } = report;
      if (phase !== "accepted" && phase !== "running") return;
      const isReady = view.state === "Creating" && steps.some(({ sdk }) => sdk.call === "ready");
      const lastStep = Math.max(view.lastStep, steps.at(-1)?.number ?? 0);
      show({ heard: phase, hostNote: note, lastStep, ...(isReady && { state: "Ready" }) });
    });
    send({ type: "start", server, attempt: 1, spec: defaultGameServerSpec(spec), view });
    return {
      ...server,
      reports,
      reported,
      show,
      view: () => view,
      allocate: () => show({ state: "Allocated", allocations: view.allocations + 1 }),
      /** Resolves to its first port. */
      async ready(): Promise<number> {
        const report = await reported(
          ({ steps, phase }) => phase === "ended" || steps?.some(({ sdk }) => sdk.call === "ready"),
          "is Ready",
        );
        if (report.phase === "ended") throw new Error(`it ended instead: ${JSON.stringify(report)}`);
        return report.ports?.[0]?.port ?? 0;
      },
      /** A game can write to its log before this. Only from now on can it be adopted, or be given a command. */
      running: () => reported(({ phase }) => phase === "running", "runs"),
      ended: () => reported(({ phase }) => phase === "ended", "has ended"),
      stop(graceSeconds?: number) {
        send({ type: "stop", server, view: change({ deletedAt: Date.now() }), graceSeconds });
        return this.ended();
      },
      forget: () => send({ type: "forget", uid: server.uid }),
      async log(container?: string): Promise<string> {
        const chunks: Uint8Array[] = [];
        for await (const chunk of await readServerLogs(nats, { ...server, hosts: [name], container }))
          chunks.push(chunk);
        return Buffer.concat(chunks).toString();
      },
    };
  }

  await startAnAgent();
  return {
    name,
    root,
    dataDir,
    range,
    sources,
    start,
    send,
    startAgent: startAnAgent,
    stopAgent,
    heartbeat: () => heartbeat!,
    async usage(windowMs = 0): Promise<UsageReply> {
      const request = { windowMs, withServers: true };
      return usageReplySchema.parse(await ask(nats, subjects.toHost(name, hostTopics.usage), request, "the agent"));
    },
    keepers(): ProcessIdentity[] {
      const folder = path.join(dataDir, "keepers");
      const files = readdirSync(folder).filter((file) => file.endsWith(".json"));
      return files.map((file) => JSON.parse(readFileSync(path.join(folder, file), "utf8")).process).filter(isRunning);
    },
    keeperErrors: () => readFileSync(path.join(dataDir, "keepers", "errors.log"), "utf8").replace(PORT_WAS_TAKEN, ""),
    async close(): Promise<void> {
      await stopAgent(true);
      await endGames(dataDir);
      for (const cancel of cancels) cancel();
      range.release();
      rmSync(root, { recursive: true, force: true });
    },
  };
}
