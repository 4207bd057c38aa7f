import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { backOffMs, type BackOffPolicy } from "../../../../protocol/back-off.js";
import { messageOf, StadionError } from "../../../../protocol/errors.js";
import { KEEPER_PROTOCOL, type KeeperEvent } from "../../../../protocol/messages/host-keeper.js";
import { KEEPER_SILENT } from "../../../../protocol/messages/host-reports.js";
import type { Fault } from "../../../../protocol/messages/host-runtime.js";
import type { HostLayout } from "../../keeper/index.js";
import type { Logger } from "../../../lib/log/index.js";
import { comesTrue, endProcess, isRunning, signalProcess } from "../../../lib/system/index.js";
import { reclaimKeepers } from "./lost-keepers.js";
import {
  KeeperLink,
  keeperFile,
  keeperLogFile,
  liveKeepers,
  silenceOf,
  spawnKeeper,
  type KeeperRecord,
} from "./keeper-link.js";

const CONNECT_ATTEMPTS = 3;
const RECOVERY: BackOffPolicy = { firstMs: 100, maxMs: 2000 };
const CLOSE_WAIT_MS = 2000;
/** When everything is being ended, as by Ctrl-C, games get no longer than this. */
const QUIT_GRACE_SECONDS = 3;
const QUIT_WAIT_MS = 20_000;

export interface KeeperPoolOptions {
  layout: HostLayout;
  runtime: string;
  /** Keepers of any other version get no new servers. */
  version: string;
  log: Logger;
}

export interface PoolListener {
  receive(link: KeeperLink, event: KeeperEvent): void;
  /** Every server on disk has a keeper again, and has been heard of. */
  connected(): void;
}

/** The keepers of one host: the one that takes new servers, and those of earlier releases that still have games. */
export class KeeperPool {
  current?: KeeperLink;
  private readonly links = new Map<string, KeeperLink>();
  private recovery: Promise<void> = Promise.resolve();
  /** Why the last attempt to start a keeper failed. */
  private failure?: string;
  private isMending = false;
  private state: "opening" | "open" | "closed" = "opening";

  constructor(
    private readonly options: KeeperPoolOptions,
    private readonly listener?: PoolListener,
  ) {
    options.layout.create();
  }

  async open(): Promise<void> {
    await this.connectAll();
    this.state = "open";
  }

  /** Call about once a second. Says why the host's games may not hear what they are sent. */
  check(): Fault | undefined {
    this.mendFolder();
    const [silent] = [...this.links.values()].filter((link) => !link.probe());
    if (silent) return { code: KEEPER_SILENT, message: silenceOf(silent.record) };
    if (this.current) return undefined;
    return { code: KEEPER_SILENT, message: `the host has no keeper: ${this.failure ?? "a new one is starting"}` };
  }

  /** Leaves the keepers and their games running. */
  async close(): Promise<void> {
    this.state = "closed";
    await this.recovery;
    for (const link of this.links.values()) link.close();
  }

  /** Ends every game and every keeper. */
  async quit(): Promise<void> {
    this.state = "closed";
    // A frozen keeper would otherwise be waited for in vain.
    for (const keeper of liveKeepers(this.options.layout)) signalProcess(keeper.process, "SIGCONT");
    await this.recovery;
    for (let attempt = 0; attempt < CONNECT_ATTEMPTS; attempt++) {
      await this.connectAll();
      const links = [...this.links.values()];
      for (const link of links) link.send({ type: "quit", graceSeconds: QUIT_GRACE_SECONDS });
      if (await comesTrue(() => !links.some(({ record }) => isRunning(record.process)), QUIT_WAIT_MS)) return;
      // The next round's keeper adopts what these could not end.
      await Promise.all(links.map(({ record }) => endProcess(record.process, 0, "SIGKILL")));
    }
    throw new StadionError("Unavailable", `some games did not end: see ${keeperLogFile(this.options.layout)}`);
  }

  /** A folder that has been emptied is filled again. One that is gone is left so, as it may be being removed. */
  private mendFolder(): void {
    const { layout, log } = this.options;
    const id = this.current?.record.id;
    if (!id || this.isMending || existsSync(keeperFile(layout, id)) || !existsSync(layout.dataDir)) return;
    this.isMending = true;
    this.recovery = this.recovery
      .then(() => (this.state === "open" ? reclaimKeepers(layout) : undefined))
      .catch((error: unknown) => log.warn({ err: error }, "the host's folder was emptied, and cannot be written again"))
      .finally(() => (this.isMending = false));
  }

  private async connectAll(): Promise<void> {
    for (let attempt = 0; attempt < CONNECT_ATTEMPTS; attempt++) {
      if (await this.tryToConnectAll()) return this.listener?.connected();
    }
    throw new StadionError("Unavailable", `the keeper exits as it starts: see ${keeperLogFile(this.options.layout)}`);
  }

  /** False if a keeper exited meanwhile, which may have left servers to adopt. */
  private async tryToConnectAll(): Promise<boolean> {
    const { layout, runtime, version } = this.options;
    layout.create();
    await reclaimKeepers(layout);
    const live = liveKeepers(layout);
    const record =
      live.find((each) => each.version === version && each.runtime === runtime && each.protocol === KEEPER_PROTOCOL) ??
      (await spawnKeeper(layout, runtime, version));
    const retired = live.filter((each) => each !== record);
    this.current = undefined;
    for (const each of retired) await (await this.linkTo(each))?.hello();
    const current = await this.linkTo(record);
    if (!(await current?.hello(retired.map(({ id }) => id)))) return false;
    if (![record, ...retired].every(({ id }) => this.links.get(id)?.isOpen)) return false;
    this.current = current;
    return true;
  }

  private async linkTo(record: KeeperRecord): Promise<KeeperLink | undefined> {
    const known = this.links.get(record.id);
    // One that is closing must finish first, or its close event would remove the new link.
    if (known && !known.isOpen) await comesTrue(() => !this.links.has(record.id), CLOSE_WAIT_MS);
    const link =
      this.links.get(record.id) ??
      (await KeeperLink.open(this.options.layout, record, {
        receive: (from, event) => this.listener?.receive(from, event),
        closed: () => this.onClosed(record),
      }));
    if (link) this.links.set(record.id, link);
    return link;
  }

  private onClosed({ id, process: { pid } }: KeeperRecord): void {
    const wasCurrent = this.current?.record.id === id;
    this.links.delete(id);
    if (wasCurrent) this.current = undefined;
    if (this.state !== "open") return;
    if (wasCurrent) this.options.log.warn({ keeper: pid }, "the keeper has gone: a new one adopts its games");
    this.recovery = this.recovery.then(() => this.recover());
  }

  private async recover(): Promise<void> {
    for (let attempt = 0; this.state === "open"; attempt++) {
      await sleep(backOffMs(RECOVERY, attempt));
      try {
        if (this.state === "open") await this.connectAll();
        this.failure = undefined;
        return;
      } catch (error) {
        if (!this.failure) this.options.log.error({ err: error }, "the host has no keeper, and starts no games");
        this.failure = messageOf(error);
      }
    }
  }
}
