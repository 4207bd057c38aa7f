/** config-is-released, judged by the values that a host would be given. */
import { originOf } from "../../../actors/fleet/index.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import type { World } from "../../support/world.js";
import { currentOf, FLEET } from "../fleets.js";
import { ensure } from "../promises.js";

export class ConfigChecks {
  /** The first values of each set, by its uid. */
  private readonly maps = new Map<string, string>();

  constructor(private readonly world: World) {}

  /** Undefined unless the set has values of its own. */
  private mapOf(fleet: RecordOf<"Fleet">, set: string): string | undefined {
    const origin = originOf(fleet, set, { kind: "ConfigMap", name: "maps" });
    if (origin.from !== "revision") return undefined;
    const snapshot = this.world.get("ConfigSnapshot", origin.snapshot.name);
    ensure(snapshot, "config-is-released", `the values of ${set} are lost`);
    return (snapshot.data.spec.data as any).map;
  }

  checkRevisions(): void {
    const fleet = this.world.get("Fleet", FLEET);
    for (const { set, uid } of fleet?.data.config ? fleet.data.revisions : []) {
      const [was, is] = [this.maps.get(uid), this.mapOf(fleet!, set)];
      ensure(was === undefined || was === is, "config-is-released", `${set} had the map ${was}, and has ${is}`);
      if (is !== undefined) this.maps.set(uid, is);
    }
  }

  onChangeAnswered({ data }: RecordOf<"Fleet">, map: string): void {
    const fleet = this.world.get("Fleet", FLEET);
    if (fleet?.data.meta.uid !== data.meta.uid || !fleet.data.config) return;
    const has = this.mapOf(fleet, currentOf(fleet.data).set);
    ensure(has === map, "config-is-released", `the map is now ${map}, and the current revision has ${has}`);
  }
}
