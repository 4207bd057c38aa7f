/** Where a cluster's processes run: each on a machine of its own if the suite is isolated, else all on loopback. */
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { freePort, LOOPBACK } from "../../services/lib/system/index.js";

export interface Machine {
  name: string;
  address: string;
  /** What goes before a command that is to run there. */
  prefix: string[];
}

const SUBNET = "10.77.0";
const PROBE = "mount -t tmpfs probe /run && ip netns add probe && ip link add type veth && nft add table inet probe";

/**
 * What goes before the suite's command to give it a network, mounts and processes of its own, or undefined where that
 * cannot be done. They have no name, and the kernel removes them when the command ends, however it ends.
 */
export function isolation(): string[] | undefined {
  const asRoot = process.getuid?.() === 0 ? [] : ["--user", "--map-root-user"];
  const unshare = [...asRoot, "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
  if (spawnSync("unshare", [...unshare, "sh", "-c", PROBE]).status !== 0) return undefined;
  // The first process inherits the orphans, which a shell reaps.
  return ["unshare", ...unshare, "sh", "-c", '"$@"; exit $?', "sh"];
}

function run(command: string[], input?: string): void {
  execFileSync(command[0]!, command.slice(1), { input });
}

const ip = (words: string, machine?: Machine) => run([...(machine?.prefix ?? []), "ip", ...words.split(" ")]);

export class Site {
  private readonly machines = new Map<string, Machine>();
  private readonly ports = new Set<number>();

  constructor(readonly isIsolated: boolean) {
    if (!isIsolated) return;
    if (Object.keys(networkInterfaces()).length > 0) throw new Error("this network is not the suite's own");
    run(["mount", "-t", "tmpfs", "chaos", "/run"]);
    ip("link set lo up");
    ip("link add switch type bridge");
    ip(`address add ${SUBNET}.254/24 dev switch`);
    ip("link set switch up");
  }

  machine(name: string): Machine {
    if (!this.isIsolated) return { name, address: LOOPBACK, prefix: [] };
    const known = this.machines.get(name);
    if (known) return known;
    const number = this.machines.size + 1;
    const machine = { name, address: `${SUBNET}.${number}`, prefix: ["nsenter", `--net=/run/netns/${name}`] };
    ip(`netns add ${name}`);
    ip(`link add port${number} master switch up type veth peer name eth0 netns ${name}`);
    for (const words of ["link set lo up", `address add ${machine.address}/24 dev eth0`, "link set eth0 up"]) {
      ip(words, machine);
    }
    this.machines.set(name, machine);
    return machine;
  }

  async newPort(): Promise<number> {
    const port = await freePort((each) => this.ports.has(each));
    this.ports.add(port);
    return port;
  }

  /** Drops a machine's TCP, to everyone or only to `from`. Nobody is told, and players, on UDP, still reach it. */
  cutOff(name: string, from?: string[]): void {
    const peers = from ? `{ ${from.map((peer) => this.machine(peer).address).join(", ")} }` : `${SUBNET}.0/24`;
    const rules = `table inet cut {
      chain arriving { type filter hook input priority 0; iifname "eth0" ip saddr ${peers} ip protocol tcp drop; }
      chain leaving { type filter hook output priority 0; oifname "eth0" ip daddr ${peers} ip protocol tcp drop; }
    }`;
    run([...this.machine(name).prefix, "nft", "-f", "-"], `${rules.replaceAll("; }", ";\n}")}\n`);
  }

  heal(name: string): void {
    run([...this.machine(name).prefix, "nft", "delete", "table", "inet", "cut"]);
  }

  mountSmallDisk(folder: string, megabytes: number): void {
    if (!this.isIsolated) throw new Error("only an isolated suite mounts anything");
    mkdirSync(folder, { recursive: true });
    run(["mount", "-t", "tmpfs", "-o", `size=${megabytes}m`, "chaos", folder]);
  }
}
