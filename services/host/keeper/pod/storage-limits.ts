import { setTimeout as sleep } from "node:timers/promises";
import { everyContainer } from "../../../../protocol/resources/pod-sources.js";
import type { Container } from "../../../../protocol/resources/index.js";
import { isSidecar } from "../../../../protocol/resources/pod-requests.js";
import { parseQuantity, type Quantity } from "../../../../protocol/resources/quantities.js";
import { mebibytes } from "../../../../protocol/words.js";
import { folderBytes } from "../server-folder.js";
import type { Pod, PodContext } from "../launcher.js";
import { folderOf } from "./volumes.js";

const CHECK_EVERY_MS = 1000;
/** A server with many files is checked less often, so that checking takes at most a twentieth of the time. */
const WAIT_PER_CHECK_TIME = 20;
const FIELD = "resources.limits.ephemeral-storage";

/** As in Kubernetes, 0 is no limit. */
const bytesOf = (limit: Quantity | undefined): number => parseQuantity(limit ?? 0) || Infinity;
const limitOf = ({ resources }: Container): number => bytesOf(resources?.limits?.["ephemeral-storage"]);

function excess(what: string, bytes: number, limit: number, field: string): string | undefined {
  if (bytes <= limit) return undefined;
  return `${what} took ${mebibytes(bytes)} of disk, over the limit of ${mebibytes(limit)}: raise ${field}, or write less`;
}

async function findExcess(context: PodContext, pod: Pod): Promise<string | undefined> {
  const { spec } = context.placement.spec.template;
  const lasting = everyContainer(spec).filter((each) => spec.containers.includes(each) || isSidecar(each));
  // The volumes are shared, so they count against the containers' sum, which one without a limit leaves open.
  const totalLimit = lasting.reduce((sum, container) => sum + limitOf(container), 0);
  const parts = [
    ...(spec.volumes ?? []).flatMap((volume) => {
      if (!volume.emptyDir) return [];
      const measure = (): Promise<number> => folderBytes(folderOf(context, volume));
      const limit = bytesOf(volume.emptyDir.sizeLimit);
      return { what: `the volume "${volume.name}"`, measure, limit, field: "its emptyDir.sizeLimit", isShared: true };
    }),
    ...everyContainer(spec).map((container) => {
      const measure = (): Promise<number> => pod.diskBytes(container);
      const what = `the container "${container.name}"`;
      return { what, measure, limit: limitOf(container), field: FIELD, isShared: lasting.includes(container) };
    }),
  ];
  let totalBytes = 0;
  for (const { what, measure, limit, field, isShared } of parts) {
    const bytes = Math.min(limit, totalLimit) < Infinity ? await measure() : 0;
    if (bytes > limit) return excess(what, bytes, limit, field);
    if (isShared) totalBytes += bytes;
  }
  return excess("the server's containers and volumes", totalBytes, totalLimit, FIELD);
}

/** Resolves to the limit that the server has passed, in words, or to undefined if it has none or is stopped first. */
export async function watchStorage(context: PodContext, pod: Pod): Promise<string | undefined> {
  const { spec } = context.placement.spec.template;
  const hasLimit =
    everyContainer(spec).some((container) => limitOf(container) < Infinity) ||
    spec.volumes?.some(({ emptyDir }) => emptyDir?.sizeLimit !== undefined);
  for (let waitMs = CHECK_EVERY_MS; hasLimit;) {
    await sleep(waitMs, undefined, { signal: context.stopping }).catch(() => {});
    if (context.stopping.aborted) break;
    const startedAt = performance.now();
    const problem = await findExcess(context, pod);
    if (problem) return problem;
    waitMs = Math.max(CHECK_EVERY_MS, WAIT_PER_CHECK_TIME * (performance.now() - startedAt));
  }
  return undefined;
}
