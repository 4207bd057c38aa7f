import { SHORTAGE_LEVELS, type ClusterHealth } from "../../../protocol/cluster-health.js";
import type { Exposition } from "./exposition.js";

/** Every server reports its own view, since these matter most when no gateway can be the cluster's reporter. */
export function addHealth(scrape: Exposition, health: ClusterHealth): void {
  const { nodes, replicas, shortage, certificates, backedUpAt } = health;
  if (replicas !== undefined) {
    const current = nodes.filter(({ isUp }) => isUp).length;
    scrape.addEach("stadion_journal_replicas", {}, "type", { wanted: replicas, current });
  }
  for (const { name: node, isUp, disk, store } of nodes) {
    scrape.add("stadion_nats_node_up", { node }, isUp);
    if (disk) scrape.add("stadion_nats_disk_free_bytes", { node }, disk.freeBytes);
    if (disk) scrape.add("stadion_nats_disk_size_bytes", { node }, disk.totalBytes);
    if (store) scrape.add("stadion_nats_store_used_bytes", { node }, store.usedBytes);
    if (store) scrape.add("stadion_nats_store_limit_bytes", { node }, store.limitBytes);
  }
  scrape.add("stadion_journal_disk_shortage", {}, shortage ? SHORTAGE_LEVELS.indexOf(shortage.level) + 1 : 0);
  for (const { certificate, address = "", expiresAt } of certificates) {
    scrape.add("stadion_certificate_expiry_timestamp_seconds", { certificate, address }, expiresAt / 1000);
  }
  for (const { log, waiting, oldestAt = Date.now() } of health.history ?? []) {
    scrape.add("stadion_history_waiting", { log }, waiting);
    scrape.add("stadion_history_wait_seconds", { log }, Math.max(0, Math.round((Date.now() - oldestAt) / 1000)));
  }
  if (backedUpAt !== undefined) {
    scrape.add("stadion_backup_age_seconds", {}, Math.max(0, Math.round((Date.now() - backedUpAt) / 1000)));
  }
}
