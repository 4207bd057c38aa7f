import path from "node:path";
import { CERTIFICATE_DAYS } from "../../lib/pki/index.js";
import { print, warn } from "../../lib/terminal/terminal.js";
import { CLUSTER_FILE, initCluster, type InitOptions, type NodeAddress } from "../../server/init.js";

function nextSteps(out: string, nodes: NodeAddress[]): string {
  return [
    `Made a cluster in ${out}. Its certificates last ${CERTIFICATE_DAYS} days.`,
    "",
    "1. Copy each node's folder to its machine, and in that folder run: nats-server -c nats.conf",
    ...nodes.map(({ host }, index) => `     ${path.join(out, `nats-${index}`)} to ${host}`),
    `2. Copy ${path.join(out, "server")} to each server's machine, and run: stadion server --config FOLDER`,
    `3. Here: export STADION_KUBECONFIG=${path.resolve(out, "kubeconfig")}`,
    "         stadion credential create hosts --role join",
    "4. On each host: stadion agent --join TOKEN --public-address ADDRESS",
    "",
    `Keep ${path.join(out, CLUSTER_FILE)} safe, and off those machines: it holds the authority's key.`,
  ].join("\n");
}

function rotationSteps(out: string): string {
  return [
    `Replaced the authority and every secret in ${out}. The running cluster accepts the old ones until step 2.`,
    "Matches play on through these steps. No server is given out from step 2 until its host has done step 5.",
    "",
    "1. Done: the new files are made.",
    "2. Stop every `stadion server`, then every nats-server. Leave the agents running.",
    "3. Copy each folder to its machine again. Start the NATS nodes, then the servers.",
    `4. Here: export STADION_KUBECONFIG=${path.resolve(out, "kubeconfig")}`,
    "   Revoke each credential in `stadion credential list` that you do not know, or that may have leaked too.",
    "5. Make a join token: stadion credential create NAME --role join",
    "   Restart each agent with that token as --join, and see it Ready in `stadion get hosts`.",
    `6. Give matchmakers, kubeconfigs and Prometheus the new authority, ${path.join(out, "server", "ca.pem")}.`,
  ].join("\n");
}

export async function init(options: InitOptions): Promise<void> {
  const { out, renew } = options;
  const nodes = await initCluster(options);
  if (options.rotate) return print(rotationSteps(out));
  if (nodes.length === 1) warn("with one NATS node, the cluster stops when it does, and is lost with its disk");
  const afterRenewal =
    "Copy each folder to its machine again. Servers reload by themselves; send nats-server a SIGHUP.";
  print(renew ? `Issued new certificates in ${out}.\n${afterRenewal}` : nextSteps(out, nodes));
}
