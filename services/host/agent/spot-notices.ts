/** Asks EC2's metadata service, or one that answers like it, whether the machine is about to be taken back. */
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { messageOf } from "../../../protocol/errors.js";
import type { SpotNotice } from "../../../protocol/messages/host-reports.js";
import { cutTo } from "../../../protocol/words.js";
import type { Logger } from "../../lib/log/index.js";
import type { AgentCore } from "./core/agent-core.js";
import { noticeOf } from "./core/spot-times.js";

const TOKEN_PATH = "/latest/api/token";
const NOTICE_PATH = "/latest/meta-data/spot/instance-action";
const TOKEN_SECONDS = 21_600;
const ASK_EVERY_MS = 2000;
const ANSWER_MS = 2000;
const BODY_BYTES_MAX = 4096;
const PROBLEM_LENGTH_MAX = 200;
/** The service now and then refuses a request, which is no cause for a warning. */
const FAILURES_QUIET = 2;

const instanceActionSchema = z.object({
  action: z.string().regex(/^[\w-]{1,32}$/),
  time: z.iso.datetime({ offset: true }),
});

async function bodyOf({ body }: Response): Promise<string> {
  let text = "";
  for await (const chunk of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    if ((text += chunk).length > BODY_BYTES_MAX) throw new Error(`it answered with over ${BODY_BYTES_MAX} bytes`);
  }
  return text;
}

function noticeIn(text: string): SpotNotice {
  try {
    const { action, time } = instanceActionSchema.parse(JSON.parse(text));
    return noticeOf(action, Date.parse(time), Date.now());
  } catch {
    throw new Error('its answer is not of the form {"action": "terminate", "time": "2026-01-31T08:22:00Z"}');
  }
}

export class SpotNotices {
  problem: string | undefined;
  private token: string | undefined;
  private failures = 0;
  private readonly stopping = new AbortController();

  /** Without `url` nothing is asked, and a notice that an earlier agent kept only runs out. */
  constructor(
    private readonly url: string | undefined,
    private readonly log: Logger,
  ) {}

  async watch(host: Pick<AgentCore, "spotNotice" | "setSpotNotice">, everyMs = ASK_EVERY_MS): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted && (this.url || host.spotNotice())) {
      try {
        const notice = this.url ? await this.ask(new URL(this.url)) : undefined;
        if (signal.aborted) return;
        [this.failures, this.problem] = [0, undefined];
        const known = host.spotNotice();
        // The deadline is worked out once, or each look would put it off.
        if (notice && notice.time !== known?.time) {
          this.log.warn(notice, "a spot notice: draining this host");
          host.setSpotNotice(notice);
        }
        // A machine that was stopped, and not terminated, comes back after its notice.
        if (!notice && known && Date.parse(known.time) < Date.now()) host.setSpotNotice(undefined);
      } catch (error) {
        if (!signal.aborted) this.noteFailure(error);
      }
      await sleep(everyMs, undefined, { signal }).catch(() => {});
    }
  }

  stop(): void {
    this.stopping.abort();
  }

  private noteFailure(error: unknown): void {
    this.token = undefined;
    if (++this.failures <= FAILURES_QUIET) return;
    const problem = cutTo(messageOf((error as Error).cause ?? error), PROBLEM_LENGTH_MAX);
    if (!this.problem) this.log.warn(`cannot ask for spot notices: ${problem}`);
    this.problem = problem;
  }

  private async ask(url: URL): Promise<SpotNotice | undefined> {
    this.token ??= await this.newToken(url);
    const headers = this.token ? { "x-aws-ec2-metadata-token": this.token } : undefined;
    const { status, text } = await this.request(url.pathname === "/" ? new URL(NOTICE_PATH, url) : url, { headers });
    if (status === 404) return undefined;
    if (status !== 200) throw new Error(`it answered with the status ${status}`);
    return noticeIn(text);
  }

  /** Empty from a service that gives none, which is then asked without one. */
  private async newToken(url: URL): Promise<string> {
    const headers = { "x-aws-ec2-metadata-token-ttl-seconds": String(TOKEN_SECONDS) };
    const { status, text } = await this.request(new URL(TOKEN_PATH, url), { method: "PUT", headers });
    return status === 200 ? text.trim() : "";
  }

  private async request(url: URL, init: RequestInit): Promise<{ status: number; text: string }> {
    // A redirect would lead to an address that nobody gave.
    const response = await fetch(url, { ...init, redirect: "manual", signal: AbortSignal.timeout(ANSWER_MS) });
    return { status: response.status, text: await bodyOf(response) };
  }
}
