import type { NatsConnection } from "nats";
import { filesRequestSchema, type ChannelRequest } from "../../../../protocol/messages/host-files.js";
import { hostTopics, subjects } from "../../../../protocol/subjects.js";
import { answer, ask } from "../../../lib/bus/index.js";
import type { Logger } from "../../../lib/log/index.js";
import { comesTrue } from "../../../lib/system/index.js";
import type { HostLayout } from "../../keeper/index.js";
import { Recorder } from "./recorder.js";
import { Spool } from "./spool.js";

const LAST_UPLOADS_MS = 3000;

/** All that an agent does with its servers' logs and files, but for reading a log that is still being written. */
export class HostFiles {
  readonly spool: Spool;
  readonly recorder: Recorder;
  private stopAnswering?: () => void;

  constructor(
    private readonly options: { nats: NatsConnection; name: string; log: Logger },
    layout: HostLayout,
  ) {
    const { nats, name, log } = options;
    const subject = subjects.fromHost(name, hostTopics.files);
    this.spool = new Spool(layout.spool, (request) => ask(nats, subject, request, "the control plane"), log);
    this.recorder = new Recorder(layout, this.spool, log);
  }

  serve(askKeeper: (request: ChannelRequest) => Promise<object>): void {
    const { nats, name } = this.options;
    void this.recorder.resume();
    this.stopAnswering = answer(nats, subjects.toHost(name, hostTopics.files), async (body) => {
      const request = filesRequestSchema.parse(body);
      switch (request.type) {
        case "status":
          await this.recorder.settled();
          return this.spool.status();
        case "parcels":
          await this.recorder.settled();
          return { parcels: this.spool.parcels(request) };
        case "read":
          return { data: await this.spool.read(request) };
        default:
          return askKeeper(request);
      }
    });
  }

  hasFilesToStore(): boolean {
    return this.recorder.isBusy || this.spool.isBusy || this.spool.status().waiting > 0;
  }

  /** Uploads that are under way get a moment, since a host that has been drained may never start again. */
  async close(): Promise<void> {
    this.stopAnswering?.();
    await this.recorder.close();
    await comesTrue(() => !this.spool.isBusy, LAST_UPLOADS_MS);
    this.spool.close();
  }
}
