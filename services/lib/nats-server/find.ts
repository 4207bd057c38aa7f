import { existsSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import { download } from "./download.js";
import { isSupportedVersion, NATS_VERSION_MIN, requireSupportedVersion, versionOfBinary } from "./version.js";

export interface NatsBinary {
  file: string;
  version: string;
}

const REMEDY = `set STADION_NATS_SERVER to the path of a nats-server ${NATS_VERSION_MIN} or newer`;

async function namedBinary(file: string): Promise<NatsBinary> {
  const version = await versionOfBinary(file);
  if (version === undefined) {
    const problem = existsSync(file) ? "does not run as a nats-server" : "does not exist";
    throw new StadionError("NotFound", `STADION_NATS_SERVER is ${file}, which ${problem}: unset it, or ${REMEDY}`);
  }
  requireSupportedVersion(version, `STADION_NATS_SERVER (${file})`, `unset it, or ${REMEDY}`);
  return { file, version };
}

/** Looks at STADION_NATS_SERVER, the cache and PATH, in that order. Failing those it gets one, and says so. */
export async function findNatsServer(
  say: (line: string) => void,
  env: NodeJS.ProcessEnv = process.env,
): Promise<NatsBinary> {
  if (env.STADION_NATS_SERVER) return namedBinary(env.STADION_NATS_SERVER);

  const cached = path.join(env.XDG_CACHE_HOME || path.join(env.HOME || homedir(), ".cache"), "stadion", "nats-server");
  const onPath = (env.PATH ?? "").split(path.delimiter).map((folder) => path.resolve(folder, "nats-server"));
  let found = "found no nats-server";
  for (const file of [cached, ...onPath].filter((candidate) => existsSync(candidate))) {
    const version = await versionOfBinary(file);
    if (version === undefined) continue;
    if (isSupportedVersion(version)) return { file, version };
    found = `${file} is nats-server ${version}, older than ${NATS_VERSION_MIN}`;
  }

  try {
    const version = await download(cached, env, (source) => say(`${found}: getting ${source} into ${cached}`));
    return { file: cached, version };
  } catch (error) {
    throw new StadionError("NotFound", `${found}, and could not get one (${messageOf(error)}): ${REMEDY}`);
  }
}
