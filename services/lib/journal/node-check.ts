import { messageOf } from "../../../protocol/errors.js";

/** A question that is asked during an election is never answered, so the next does not wait for it. */
const ASK_AGAIN_MS = 250;
const NOT_CHECKED = "it has not been checked since the connection to NATS came back";

/**
 * A NATS node that has restarted may have lost the end of one shard, and would still take the other shards' writes.
 * The whole journal could then not be put back, since it would lack those. So after connecting to another process,
 * writes wait until every shard's end has been seen.
 */
export class NodeCheck {
  private checkedOn: string | undefined;
  private askedAt = -Infinity;
  private problem = NOT_CHECKED;

  constructor(
    /** The id of the NATS process at the other end, which is undefined while there is none. */
    private readonly node: () => string | undefined,
    /** Rejects unless every shard reaches as far as was witnessed. */
    private readonly compareEnds: () => Promise<unknown>,
  ) {
    // A server compares them before it starts to serve.
    this.checkedOn = node();
  }

  /** Why nothing may be written just now. Asking starts the check, so ask again soon. */
  whyWait(): string | undefined {
    const node = this.node();
    if (node === undefined) return "there is no connection to NATS";
    if (node === this.checkedOn) return undefined;
    if (performance.now() - this.askedAt >= ASK_AGAIN_MS) void this.check(node);
    return this.problem;
  }

  private async check(node: string): Promise<void> {
    this.askedAt = performance.now();
    try {
      await this.compareEnds();
      if (this.node() === node) [this.checkedOn, this.problem] = [node, NOT_CHECKED];
    } catch (error) {
      if (node !== this.checkedOn) this.problem = `${NOT_CHECKED}: ${messageOf(error)}`;
    }
  }
}
