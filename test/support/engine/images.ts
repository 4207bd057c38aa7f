/** Images made from this machine's own programs, so that no test needs a registry. */
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { Readable } from "node:stream";
import { Header } from "tar";

export interface Blob {
  content: Buffer;
  digest: string;
}

export interface ImageConfig {
  Entrypoint?: string[];
  Cmd?: string[];
  Env?: string[];
  User?: string;
  StopSignal?: string;
  Volumes?: Record<string, object>;
}

const BLOCK = 512;
const output = (program: string, ...args: string[]) => execFileSync(program, args, { encoding: "utf8" });

export function blobOf(content: Buffer): Blob {
  return { content, digest: `sha256:${createHash("sha256").update(content).digest("hex")}` };
}

/** BusyBox in /bin, and these programs with their libraries in /usr/local/bin. */
export function layerWith(...programs: string[]): Blob {
  const root = mkdtempSync(path.join(tmpdir(), "stadion-layer-"));
  const copy = (from: string, to: string) => output("install", "-D", from, path.join(root, to));
  try {
    copy(output("sh", "-c", "command -v busybox").trim(), "bin/busybox");
    for (const applet of output("busybox", "--list").split("\n"))
      if (applet && applet !== "busybox") symlinkSync("busybox", path.join(root, "bin", applet));
    for (const program of programs) {
      copy(program, `usr/local/bin/${path.basename(program)}`);
      for (const library of output("ldd", program).match(/\/\S+/g) ?? []) copy(library, library);
    }
    for (const folder of ["etc", "mnt", "tmp"]) mkdirSync(path.join(root, folder));
    output("chmod", "1777", path.join(root, "tmp"));
    output("chmod", "755", root);
    writeFileSync(path.join(root, "etc/passwd"), "root:x:0:0::/:/bin/sh\nnode:x:1000:1000::/:/bin/sh\n");
    writeFileSync(path.join(root, "etc/group"), "root:x:0:\nnode:x:1000:\n");
    return blobOf(execFileSync("tar", ["-cC", root, "."], { maxBuffer: Infinity }));
  } finally {
    rmSync(root, { recursive: true });
  }
}

export function configOf(layer: Blob, { Env = [], ...config }: ImageConfig): Blob {
  const image = {
    os: "linux",
    architecture: process.arch === "x64" ? "amd64" : process.arch,
    created: new Date(0).toISOString(),
    config: { ...config, Env: ["PATH=/usr/local/bin:/bin", ...Env] },
    rootfs: { type: "layers", diff_ids: [layer.digest] },
    history: [{ created_by: "a test" }],
  };
  return blobOf(Buffer.from(JSON.stringify(image)));
}

/** What `docker load` reads. */
export function archiveOf(name: string, layer: Blob, config: ImageConfig): Readable {
  const manifest = [{ Config: "config.json", RepoTags: [name], Layers: ["layer.tar"] }];
  const entry = (file: string, content: Buffer) => {
    const header = Buffer.alloc(BLOCK);
    new Header({ path: file, type: "File", mode: 0o644, size: content.length }).encode(header);
    return [header, content, Buffer.alloc(-content.length & (BLOCK - 1))];
  };
  return Readable.from([
    ...entry("manifest.json", Buffer.from(JSON.stringify(manifest))),
    ...entry("config.json", configOf(layer, config).content),
    ...entry("layer.tar", layer.content),
    Buffer.alloc(2 * BLOCK),
  ]);
}
