import { execFileSync, spawnSync } from "node:child_process";
import { appendFileSync, mkdirSync, mkdtempSync, rmdirSync, rmSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { onTestFinished } from "vitest";

export const CAN_MOUNT = spawnSync("unshare", ["--mount", "mount", "-t", "tmpfs", "tmpfs", tmpdir()]).status === 0;

/** A file system of its own, which is unmounted when the present test ends. It needs `CAN_MOUNT`. */
export function smallDisk(
  megabytes: number,
  inodes = 10_000,
  folder = mkdtempSync(path.join(tmpdir(), "stadion-disk-")),
) {
  mkdirSync(folder, { recursive: true });
  const filler = path.join(folder, "filler");
  execFileSync("mount", ["-t", "tmpfs", "-o", `size=${megabytes}m,nr_inodes=${inodes},mode=755`, "tmpfs", folder]);
  onTestFinished(() => {
    execFileSync("umount", ["--lazy", folder]);
    rmdirSync(folder);
  });
  return {
    folder,
    fill(): void {
      try {
        appendFileSync(filler, Buffer.alloc((megabytes + 1) * 2 ** 20));
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== "ENOSPC") throw error;
      }
    },
    leaveOnly(bytes: number): void {
      const { bavail, bsize } = statfsSync(folder);
      appendFileSync(filler, Buffer.alloc(Math.max(0, bavail * bsize - bytes)));
    },
    makeRoom: () => rmSync(filler),
  };
}
