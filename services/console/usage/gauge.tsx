import type { ComponentChildren, VNode } from "preact";
import type { Amounts } from "../../../protocol/usage.js";
import { formatBytes, formatCores, type Tone } from "../data/format.js";

export const FORMATS: Record<keyof Amounts, (amount: number) => string> = {
  cpuMillis: (millis) => formatCores(Math.round(millis)),
  memoryBytes: formatBytes,
};

/** From this share of a limit or of a machine on, the use is shown as a danger. */
export const NEARLY_FULL = 0.9;

export function toneOfUse(used: number, request: number, limit = Infinity): Tone {
  if (used >= NEARLY_FULL * limit) return "bad";
  return request > 0 && used > request ? "warn" : "moving";
}

interface GaugeProps {
  /** The amount that the whole width stands for. */
  scale: number;
  used: number;
  /** The part of the use that is not the games'. */
  others?: number;
  request: number;
  limit?: number;
  tone: Tone;
  /** The same in words. */
  children: ComponentChildren;
}

export function Gauge({ scale, used, others = 0, request, limit, tone, children }: GaugeProps): VNode {
  const share = (amount: number): string => `${Math.min(100, (100 * amount) / (scale || 1))}%`;
  return (
    <>
      <span class={`gauge tone-${tone}`} aria-hidden="true">
        <i style={{ width: share(used - others) }} />
        <i class="others" style={{ width: share(others) }} />
        {request > 0 && <i class="request" style={{ left: share(request) }} />}
        {limit !== undefined && <i class="limit" style={{ left: share(limit) }} />}
      </span>
      <small class={`tone-${tone}`}>{children}</small>
    </>
  );
}

export function Legend({ isOfHosts }: { isOfHosts: boolean }): VNode {
  return (
    <p class="legend">
      <span class="key tone-moving">{isOfHosts ? "Used by games" : "Used"}</span>
      {isOfHosts && <span class="key others">Used by the rest of the machine</span>}
      <span class="key tone-warn">Above the request</span>
      <span class="key tone-bad">90% of the {isOfHosts ? "machine" : "limit"} or more</span>
      <span class="key request">Requested</span>
      {!isOfHosts && <span class="key limit">Limit</span>}
    </p>
  );
}
