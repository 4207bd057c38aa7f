import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { chmod, mkdir, mkdtemp, readdir, rename, rm, writeFile } from "node:fs/promises";
import path from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { messageOf } from "../../../protocol/errors.js";
import { outboundGet, throughProxy } from "../outbound/index.js";
import { errorCode } from "../system/index.js";
import { isSupportedVersion, NATS_VERSION_MIN, versionOfBinary } from "./version.js";

const OFFICIAL_RELEASES = "https://github.com/nats-io/nats-server/releases/download";
const DEBIAN_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";
/** The first Debian release whose nats-server is new enough. Its package also runs on the release before. */
const DEBIAN_SUITE = "trixie";
const STEP_MS_MAX = 300_000;

interface Source {
  name: string;
  /** Resolves to the program's path inside the folder. */
  unpackInto(folder: string, env: NodeJS.ProcessEnv): Promise<string>;
}

async function run(program: string, args: string[], cwd: string, env: NodeJS.ProcessEnv): Promise<string> {
  try {
    return (await promisify(execFile)(program, args, { cwd, env, timeout: STEP_MS_MAX })).stdout;
  } catch (error) {
    const lastLine = (error as { stderr?: string }).stderr?.trim().split("\n").at(-1);
    const problem = errorCode(error) === "ENOENT" ? "is not on PATH" : `failed: ${lastLine || "it did not finish"}`;
    throw new Error(`${program} ${problem}`, { cause: error });
  }
}

/** Uses apt with lists of its own: that checks Debian's signature, needs no root, and changes nothing else. */
const debianPackage: Source = {
  name: `Debian's package from ${DEBIAN_SUITE}`,
  async unpackInto(folder, given) {
    // apt reads these in lower case only.
    const env = { http_proxy: given.HTTP_PROXY, https_proxy: given.HTTPS_PROXY, no_proxy: given.NO_PROXY, ...given };
    const format = ["--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"];
    const targets = await run("apt-get", ["indextargets", ...format], folder, env);
    const mirror = /^(?:bullseye|bookworm|trixie|stable) (\S+)$/m.exec(targets)?.[1] ?? "http://deb.debian.org/debian";
    const at = (name: string): string => path.join(folder, name);
    for (const name of ["lists/partial", "cache/archives/partial", "none"]) await mkdir(at(name), { recursive: true });
    await writeFile(at("sources.list"), `deb [signed-by=${DEBIAN_KEYRING}] ${mirror} ${DEBIAN_SUITE} main\n`);
    const options = [
      `Dir::Etc::SourceList=${at("sources.list")}`,
      `Dir::Etc::SourceParts=${at("none")}`,
      `Dir::State::Lists=${at("lists")}`,
      `Dir::Cache=${at("cache")}`,
      "Acquire::Languages=none",
    ].flatMap((option) => ["-o", option]);
    await run("apt-get", [...options, "--error-on=any", "update"], folder, env);
    await run("apt-get", [...options, "download", "nats-server"], folder, env);
    const archive = (await readdir(folder)).find((name) => name.endsWith(".deb"));
    if (!archive) throw new Error("apt-get downloaded no package");
    await run("dpkg", ["-x", archive, "package"], folder, env);
    return at("package/usr/sbin/nats-server");
  },
};

async function fetchBytes(url: string, env: NodeJS.ProcessEnv): Promise<Buffer> {
  let through = "";
  const fail = (error: Error): never => {
    throw new Error(`${url}${through}: ${messageOf(error.cause ?? error)}`);
  };
  const onAddress = (address: URL): void => void (through = throughProxy(address, env));
  const signal = AbortSignal.timeout(STEP_MS_MAX);
  const response = await outboundGet(new URL(url), { signal, onAddress, env }).catch(fail);
  if (response.statusCode === 200) return buffer(response).catch(fail);
  response.destroy();
  throw new Error(`${url}${through} answered ${response.statusCode}`);
}

function officialRelease(releases: string): Source {
  const architecture = process.arch === "x64" ? "amd64" : process.arch;
  const name = `nats-server-v${NATS_VERSION_MIN}-${process.platform}-${architecture}`;
  const [archive, release] = [`${name}.tar.gz`, `${releases.replace(/\/$/, "")}/v${NATS_VERSION_MIN}`];
  return {
    name: `the official release ${NATS_VERSION_MIN}`,
    async unpackInto(folder, env) {
      const lines = (await fetchBytes(`${release}/SHA256SUMS`, env)).toString().split("\n");
      const published = lines.map((line) => line.trim().split(/\s+\*?/)).find(([, file]) => file === archive)?.[0];
      if (!published) throw new Error(`no checksum is published for ${archive}`);
      const bytes = await fetchBytes(`${release}/${archive}`, env);
      const actual = createHash("sha256").update(bytes).digest("hex");
      if (actual !== published)
        throw new Error(`${archive} has the checksum ${actual}, not the published ${published}`);
      await writeFile(path.join(folder, archive), bytes);
      await run("tar", ["-xzf", archive], folder, env);
      return path.join(folder, name, "nats-server");
    },
  };
}

function sourceFor(env: NodeJS.ProcessEnv): Source {
  if (env.STADION_NATS_RELEASES) return officialRelease(env.STADION_NATS_RELEASES);
  const isDebian = existsSync("/etc/debian_version") && existsSync(DEBIAN_KEYRING);
  return isDebian ? debianPackage : officialRelease(OFFICIAL_RELEASES);
}

/** Puts a nats-server at `file`, whole or not at all, so that several processes may do so at once. Gives its version. */
export async function download(
  file: string,
  env: NodeJS.ProcessEnv,
  announce: (source: string) => void,
): Promise<string> {
  const source = sourceFor(env);
  announce(source.name);
  await mkdir(path.dirname(file), { recursive: true });
  const folder = await mkdtemp(`${file}-download-`);
  try {
    const program = await source.unpackInto(folder, env);
    await chmod(program, 0o755);
    const version = await versionOfBinary(program);
    if (version === undefined) throw new Error(`${source.name} does not run on this system`);
    if (!isSupportedVersion(version)) throw new Error(`${source.name} is only version ${version}`);
    await rename(program, file);
    return version;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
