/** `waitLoadedSeconds` for requests that come straight to a shard. Only what is committed ends a wait. */
import type { ServerRecord } from "../../../actors/game-server/states.js";
import { keyOf, type Address } from "../../../protocol/addresses.js";
import { encode, type ReplyRoute } from "../../../protocol/codec.js";
import type { AllocationStatus } from "../../../protocol/resources/index.js";
import { LoadWaits } from "../../lib/bus/index.js";
import type { Outgoing } from "../commit/committer.js";
import type { Ledger } from "../commit/ledger.js";
import type { SupervisorPorts } from "../ports.js";
import type { RecordChange } from "../runtime/runner.js";
import { laneOfPool } from "./scheduler.js";

export class Loading {
  readonly waits: LoadWaits;

  constructor(
    private readonly ledger: Ledger,
    private readonly ports: SupervisorPorts,
  ) {
    this.waits = new LoadWaits(ports.clock);
  }

  /** Once the grant is committed. */
  hold(
    { namespace, name }: Address<"Pool">,
    grant: AllocationStatus,
    { subject, encoding, loadWait }: ReplyRoute,
  ): void {
    const wait = {
      namespace,
      group: laneOfPool(namespace, name),
      grant,
      milliseconds: 0,
      isAnonymous: false,
      ...loadWait,
    };
    this.waits.hold(wait, (reply) => this.ports.bus.publish(subject, encode(reply, encoding)));
    this.check(namespace, grant.gameServerName ?? "");
  }

  /** What to do once the change is committed, if it can end a wait. */
  afterCommitOf({ before, after }: RecordChange): Outgoing | undefined {
    if (before?.kind !== "GameServer" || !before.data.match) return undefined;
    const [was, is] = [before.data.match, (after as ServerRecord | undefined)?.data.match];
    const isNews =
      was.id !== is?.id || was.loaded !== is.loaded || was.hooks !== is.hooks || was.wasLost !== is.wasLost;
    return isNews ? () => this.waits.isEmpty || this.check(before.namespace, before.name) : undefined;
  }

  private check(namespace: string, name: string): void {
    const record = this.ledger.committed(keyOf({ kind: "GameServer", namespace, name })) as ServerRecord | undefined;
    this.waits.check(namespace, name, record?.data);
  }
}
