import type { GameServerAllocationPolicy } from "./allocation-policy.js";
import type { GameServerAllocation } from "./allocation.js";
import type { AnalysisRun, AnalysisTemplate } from "./analysis.js";
import type { FleetAutoscaler } from "./autoscaler.js";
import type { Credential, Host, Region, Shard } from "./cluster.js";
import type { ConfigMap, KubeEvent, Namespace, Secret } from "./core.js";
import type { Fleet } from "./fleet.js";
import type { GameServer } from "./game-server.js";
import type { GameServerSet } from "./game-server-set.js";
import type { HostPool } from "./host-pool.js";
import type { Match } from "./match.js";

export interface ResourceOfKind {
  Fleet: Fleet;
  GameServer: GameServer;
  GameServerSet: GameServerSet;
  GameServerAllocation: GameServerAllocation;
  GameServerAllocationPolicy: GameServerAllocationPolicy;
  FleetAutoscaler: FleetAutoscaler;
  AnalysisTemplate: AnalysisTemplate;
  AnalysisRun: AnalysisRun;
  Match: Match;
  Host: Host;
  Region: Region;
  HostPool: HostPool;
  Shard: Shard;
  Credential: Credential;
  Namespace: Namespace;
  Secret: Secret;
  ConfigMap: ConfigMap;
  Event: KubeEvent;
}
export type KindName = keyof ResourceOfKind;
export type Resource = ResourceOfKind[KindName];
