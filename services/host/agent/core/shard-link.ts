import type { BackOffPolicy } from "../../../../protocol/back-off.js";
import { encode } from "../../../../protocol/codec.js";
import { MESSAGE_VERSION } from "../../../../protocol/messages/envelope.js";
import { HOST_BATCH_BYTES_MAX, type CommandBatch } from "../../../../protocol/messages/host-link.js";
import type { ReportBatch, ServerReport } from "../../../../protocol/messages/host-reports.js";
import { Unacknowledged, type Cancel, type Clock } from "../../../lib/bus/index.js";
import { isRecorded, isSettled, reportOf, type HostedServer } from "./hosted-server.js";

/** Acknowledgements are delayed this long, so that several share one message. A report sent sooner carries them. */
const ACKNOWLEDGE_AFTER_MS = 40;
const RESEND: BackOffPolicy = { firstMs: 1000, maxMs: 4000 };
const PAGE_LENGTH_MAX = 500;
const SETTLED_PAGE_LENGTH_MAX = 4000;

type BatchBody = Omit<ReportBatch, "v" | "session" | "era">;

function pagesOf<Item>(items: Item[], length = PAGE_LENGTH_MAX): Item[][] {
  const pages: Item[][] = [];
  for (let start = 0; start < items.length; start += length) {
    const page = items.slice(start, start + length);
    const fits = page.length === 1 || encode(page).length <= HOST_BATCH_BYTES_MAX;
    pages.push(...(fits ? [page] : pagesOf(page, Math.ceil(page.length / 2))));
  }
  return pages;
}

function orphanOf(hosted: HostedServer): NonNullable<ReportBatch["orphans"]> {
  const report = reportOf(hosted, undefined);
  const { labels, annotations } = hosted.view;
  return report ? [{ report, spec: hosted.placement?.spec, labels, annotations }] : [];
}

/** An agent's link to one shard. It drops outdated commands, and resends reports until the records reflect them. */
export class ShardLink {
  readonly servers = new Set<HostedServer>();
  private era: number | undefined;
  private sequence = -Infinity;
  private acknowledged: number[] = [];
  private readonly due = new Set<HostedServer>();
  /** A report counts as acknowledged once the server's view reflects it. */
  private readonly unacknowledged = new Unacknowledged<string, HostedServer>(RESEND);
  private readonly timers: Partial<Record<"flush" | "acknowledge" | "resend", Cancel>> = {};

  constructor(
    private readonly clock: Clock,
    private readonly session: number,
    private readonly publish: (data: Uint8Array) => void,
  ) {}

  /** False for a batch that a later one has overtaken. */
  admit({ era, sequence }: CommandBatch): boolean {
    if (era < (this.era ?? -Infinity) || (era === this.era && sequence < this.sequence)) return false;
    this.era = era;
    this.sequence = sequence;
    return true;
  }

  acknowledge(id: number): void {
    this.acknowledged.push(id);
    this.arm("acknowledge", ACKNOWLEDGE_AFTER_MS, () => this.flush());
  }

  report(hosted: HostedServer): void {
    this.due.add(hosted);
    this.expect(hosted);
    this.arm("flush", 0, () => this.flush());
  }

  /** Call after a new view. What the view lacks is resent only after a wait, since its report may still be on the way. */
  review(hosted: HostedServer): void {
    if (isRecorded(hosted)) this.unacknowledged.delete(hosted.server.uid);
    else if (!this.unacknowledged.has(hosted.server.uid)) this.expect(hosted);
  }

  remove(hosted: HostedServer): void {
    this.servers.delete(hosted);
    this.due.delete(hosted);
    this.unacknowledged.delete(hosted.server.uid);
  }

  sendInventory({ id, brief }: { id: number; brief?: boolean }, unclaimed: string[]): void {
    const [reports, settled]: [ServerReport[], [string, number][]] = [[], []];
    for (const hosted of this.servers) {
      const report = brief && isSettled(hosted, this.era) ? "settled" : reportOf(hosted, this.era);
      if (report === "settled") settled.push([hosted.server.uid, hosted.view.revision]);
      else if (report) reports.push(report);
    }
    const pages: BatchBody[] = [
      ...pagesOf(reports).map((page) => ({ reports: page })),
      ...pagesOf(settled, SETTLED_PAGE_LENGTH_MAX).map((page) => ({ settled: page })),
    ];
    if (pages.length === 0) pages.push({ reports: [] });
    pages.forEach((body, page) =>
      this.send({
        ...body,
        inventory: { id, page, pages: pages.length },
        ...(page === 0 && unclaimed.length > 0 && { unclaimed }),
      }),
    );
  }

  stop(): void {
    for (const cancel of Object.values(this.timers)) cancel?.();
  }

  private expect(hosted: HostedServer): void {
    this.unacknowledged.add(hosted.server.uid, hosted, this.clock.now());
    this.arm("resend", RESEND.firstMs, () => this.resend());
  }

  private resend(): void {
    for (const [uid, hosted] of this.unacknowledged.due(this.clock.now())) {
      if (isRecorded(hosted)) this.unacknowledged.delete(uid);
      else this.due.add(hosted);
    }
    this.flush();
    if (this.unacknowledged.size > 0) this.arm("resend", RESEND.firstMs / 2, () => this.resend());
  }

  private flush(): void {
    const due = [...this.due];
    this.due.clear();
    const bodies: BatchBody[] = [
      ...pagesOf(due.flatMap((each) => (each.isOrphan ? [] : (reportOf(each, this.era) ?? [])))).map((reports) => ({
        reports,
      })),
      ...pagesOf(due.flatMap((each) => (each.isOrphan ? orphanOf(each) : []))).map((orphans) => ({ orphans })),
    ];
    if (this.acknowledged.length > 0) {
      bodies[0] = { ...bodies[0], acknowledged: this.acknowledged };
      this.acknowledged = [];
    }
    for (const body of bodies) this.send(body);
  }

  private send(body: BatchBody): void {
    this.publish(encode({ v: MESSAGE_VERSION, session: this.session, era: this.era, ...body } satisfies ReportBatch));
  }

  private arm(timer: keyof ShardLink["timers"], milliseconds: number, run: () => void): void {
    this.timers[timer] ??= this.clock.after(milliseconds, () => {
      this.timers[timer] = undefined;
      run();
    });
  }
}
