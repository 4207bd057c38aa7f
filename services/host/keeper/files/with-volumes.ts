import { realpathSync } from "node:fs";
import path from "node:path";
import { StadionError } from "../../../../protocol/errors.js";
import { projectionsOf } from "../../../../protocol/resources/pod-sources.js";
import { shown } from "../../../../protocol/resources/problems.js";
import { isWithin } from "../pod/inside.js";
import type { Mount } from "../pod/volumes.js";
import type { GameFiles } from "./game-files.js";
import { HostFolder, type FolderPlace } from "./host-folder.js";

/** A volume of Secrets is never read, and one that outlives the server is not the game's own. */
function closedVolume({ volume }: Mount, prefix: string): GameFiles {
  return {
    async open(file) {
      const where = `${shown(path.join(prefix, file))} is in the volume "${volume.name}"`;
      throw new StadionError("Forbidden", `${where}, which is not part of the game's working folder`);
    },
    async *list() {},
  };
}

/**
 * A working folder with the `emptyDir` volumes that lie in it. `workingDir` is its absolute path as the manifest sees
 * it, and `own` reads it unless it is itself in a volume.
 */
export function withVolumes(
  workingDir: string,
  mounts: Mount[],
  own: () => GameFiles,
  reader?: FolderPlace["reader"],
): GameFiles {
  function volumeAt(mount: Mount, prefix: string, rest = ""): GameFiles {
    const { hostPath, persistentVolumeClaim } = mount.volume;
    const isOwn = !hostPath && !persistentVolumeClaim;
    if (projectionsOf(mount.volume).length > 0 || (!isOwn && prefix !== "")) return closedVolume(mount, prefix);
    const anchor = isOwn
      ? path.join(realpathSync(path.dirname(mount.root)), path.basename(mount.root))
      : realpathSync(mount.root);
    return new HostFolder({ anchor, below: path.join(mount.subPath, rest), isOwn, reader }, prefix);
  }

  const around = mounts.findLast(({ mountPath }) => isWithin(workingDir, mountPath));
  // Outer ones come before those inside them.
  const places = [
    { prefix: "", files: around ? volumeAt(around, "", path.relative(around.mountPath, workingDir)) : own() },
    ...mounts
      .filter(({ mountPath }) => mountPath !== workingDir && isWithin(mountPath, workingDir))
      .map((mount) => {
        const prefix = path.relative(workingDir, mount.mountPath);
        return { prefix, files: volumeAt(mount, prefix) };
      }),
  ] as const;
  const placeOf = (file: string): (typeof places)[number] =>
    places.findLast(({ prefix }) => isWithin(file, prefix)) ?? places[0];

  return {
    open(file) {
      const { prefix, files } = placeOf(file);
      return files.open(prefix ? file.slice(prefix.length + 1) : file);
    },
    async *list(enters) {
      for (const place of places) {
        const whole = (name: string): string => path.join(place.prefix, name);
        for await (const name of place.files.list((folder) => enters(whole(folder))))
          if (placeOf(whole(name)) === place) yield whole(name);
      }
    },
  };
}
