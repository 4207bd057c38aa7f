/** Who a container runs as, and with which of root's powers. */
import type { Container, PodSpec } from "./pod.js";
import type { Security } from "./pod-security.js";

/** The users and groups that are servers' own. They lie above those of containers, and no account has them. */
export const SERVER_IDS = { first: 1_900_000_000, last: 1_900_065_535 };

/** By their numbers in Linux. */
export const CAPABILITIES = `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
  NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE
  SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL
  SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`.split(
  /\s+/,
);

/** Those that reach no other game's files or processes, so that a process on the host may have them. */
export const HARMLESS_CAPABILITIES = ["NET_BIND_SERVICE", "IPC_LOCK"];

/** In their usual spelling, with ALL written out. */
export function capabilityNames(written: string[] = []): string[] {
  const names = written.map((name) => name.toUpperCase().replace(/^CAP_/, ""));
  return names.includes("ALL") ? CAPABILITIES : names;
}

/** A container's own settings take the place of the Pod's. */
export function securityOf(pod: PodSpec, container: Container): Security {
  return { ...pod.securityContext, ...container.securityContext };
}

export function extraGroupsOf({ fsGroup, supplementalGroups = [] }: Security): number[] {
  return [...new Set(fsGroup === undefined ? supplementalGroups : [fsGroup, ...supplementalGroups])];
}
