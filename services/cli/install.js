// Runs before `npm start` and `npm test`, when a fresh clone has nothing but Node and npm: hence plain JavaScript.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";

const read = (file) => JSON.parse(readFileSync(file, "utf8"));
const { dependencies, devDependencies } = read("package.json");
const locked = read("package-lock.json").packages;
const folders = createRequire(path.resolve("package.json")).resolve.paths("any-package");

function isInstalled(name) {
  const manifest = folders.map((folder) => path.join(folder, name, "package.json")).find(existsSync);
  return manifest !== undefined && read(manifest).version === locked[`node_modules/${name}`]?.version;
}

if (!Object.keys({ ...dependencies, ...devDependencies }).every(isInstalled)) {
  console.error("Installing the dependencies with `npm ci`.");
  const { status } = spawnSync("npm", ["ci", "--include=dev", "--no-audit", "--no-fund"], { stdio: "inherit" });
  process.exit(status ?? 1);
}
