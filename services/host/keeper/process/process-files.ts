import { realpathSync } from "node:fs";
import path from "node:path";
import type { GameFiles } from "../files/game-files.js";
import { HostFolder } from "../files/host-folder.js";
import { withVolumes } from "../files/with-volumes.js";
import { isWithin } from "../pod/inside.js";
import type { ServerUsers } from "./server-users.js";
import type { WorkingFolder } from "./working-folder.js";

/** A container's working folder under the process runtime, as far as the container's own user could read it. */
export function filesOf(work: WorkingFolder, users: ServerUsers): GameFiles {
  const user = users.of(work.container);
  const reader = user?.uid
    ? { uids: [user.uid, (users.lasting(user) ?? user).uid], gids: [user.gid, ...user.groups] }
    : undefined;
  function own(): GameFiles {
    const cwd = work.cwd();
    if (!isWithin(cwd, work.path))
      return new HostFolder({ anchor: realpathSync(cwd), below: "", isOwn: false, reader });
    const serverFolder = path.resolve(work.path, "../..");
    const anchor = path.join(realpathSync(serverFolder), path.relative(serverFolder, work.path));
    return new HostFolder({ anchor, below: path.relative(work.path, cwd), isOwn: true, reader });
  }
  return withVolumes(path.resolve("/", work.container.workingDir ?? ""), work.mounts, own, reader);
}
