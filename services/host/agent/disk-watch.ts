import { messageOf } from "../../../protocol/errors.js";
import type { Fault, Placement } from "../../../protocol/messages/host-runtime.js";
import { mebibytes } from "../../../protocol/words.js";
import type { Logger } from "../../lib/log/index.js";
import { diskSpace } from "../../lib/system/index.js";
import { folderBytes, type HostLayout } from "../keeper/index.js";
import { keepReserve } from "./disk-reserve.js";

const INSPECT_EVERY_MS = 10_000;
const NOTABLE_BYTES = 2 ** 20;

export interface DiskWatchOptions {
  layout: HostLayout;
  log: Logger;
  placements(): Placement[];
  /** Removes what the host can do without. */
  makeRoom(): Promise<void>;
}

/** Says whether a host is short of disk, and which server takes the most. It has no timer: each heartbeat asks it. */
export class DiskWatch {
  private isShort = false;
  private hasReserve = false;
  private inspectAt = 0;
  private largest = "";

  constructor(private readonly options: DiskWatchOptions) {}

  problem(): Fault | undefined {
    const { layout, log } = this.options;
    const shortage = diskSpace(layout.dataDir)?.shortage;
    const wasShort = this.isShort;
    this.isShort = shortage !== undefined;
    if (!shortage) {
      if (wasShort) log.info("the disk has room again");
      if (wasShort || !this.hasReserve) this.restoreReserve();
      return undefined;
    }
    if (!wasShort) {
      log.warn(`the host takes no new server: its disk has ${shortage}`);
      this.largest = "";
    }
    if (performance.now() >= this.inspectAt) void this.inspect();
    return { code: "NotEnoughDisk", message: `the disk of ${layout.dataDir} has ${shortage}${this.largest}` };
  }

  private restoreReserve(): void {
    this.hasReserve = true;
    try {
      keepReserve(this.options.layout.dataDir);
    } catch (error) {
      this.options.log.warn(messageOf(error));
    }
  }

  private async inspect(): Promise<void> {
    const { layout, log, placements, makeRoom } = this.options;
    this.inspectAt = Infinity;
    await makeRoom().catch((error: unknown) => log.warn({ err: error }, "could not remove old logs and builds"));
    let most = 0;
    let largest = "";
    for (const { server } of placements()) {
      const bytes = await folderBytes(layout.game(server.uid));
      if (bytes <= Math.max(most, NOTABLE_BYTES)) continue;
      most = bytes;
      largest = `, and the largest server is ${server.namespace}/${server.name}, with ${mebibytes(bytes)}`;
    }
    this.largest = largest;
    this.inspectAt = performance.now() + INSPECT_EVERY_MS;
  }
}
