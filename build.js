// Compiles the source to dist/, file by file. Types are checked by `npm run typecheck`, and declared by `prepare`.
import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { build } from "esbuild";

const [page, assets] = ["services/console", "dist/services/console/assets"];
const sdks = [
  "services/gateway/store/aws-sdk",
  "services/gateway/host-pools/aws-sdk",
  "services/host/agent/inputs/zip-js",
];
const forNode = { format: "esm", platform: "node", target: "node20" };

function writeLicences(target, files) {
  const nameOf = (file) => path.dirname(file).replace(/^.*node_modules./, "");
  writeFileSync(target, files.map((file) => `==== ${nameOf(file)} ====\n\n${readFileSync(file, "utf8")}`).join("\n"));
}

// Removes the output of sources that were moved or deleted. The rest stays, because a running Stadion may load it.
for (const file of existsSync("dist") ? readdirSync("dist", { recursive: true }) : []) {
  const [output, source] = [`dist/${file}`, file.replace(/\.(d\.ts|js|licences\.txt)$/, ".ts")];
  if (!output.startsWith(assets) && !existsSync(source)) rmSync(output, { recursive: true, force: true });
}

const entryPoints = ["protocol", "actors", "services"]
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => `${folder}/${file}`))
  .filter((file) => file.endsWith(".ts") && !file.startsWith("services/console/") && !sdks.includes(file.slice(0, -3)));

await build({ entryPoints, outbase: ".", outdir: "dist", ...forNode });

// The AWS SDK is bundled. Installed, its 25 packages would take 22 MB on every host and in every matchmaker, and npm
// would pick later versions of them than were tested, which may need a later Node.js. So is zip.js, for its 9 MB.
for (const sdk of sdks) {
  const { metafile } = await build({
    entryPoints: [`${sdk}.ts`],
    outfile: `dist/${sdk}.js`,
    bundle: true,
    minify: true,
    // So that a stack trace can be read.
    keepNames: true,
    lineLimit: 200,
    metafile: true,
    mainFields: ["module", "main"],
    ...forNode,
  });
  const packages = new Set(
    Object.keys(metafile.inputs).flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []),
  );
  // The few without that file are Apache-2.0, whose text the others bring.
  const sdkLicences = [...packages].map((folder) => path.join(folder, "LICENSE")).filter(existsSync);
  writeLicences(`dist/${sdk}.licences.txt`, sdkLicences);
}

// The console's page is bundled with all that it loads, so that a browser needs nothing but the gateway.
const folders = createRequire(import.meta.url).resolve.paths("any-package");
const installed = (file) => folders.map((folder) => path.join(folder, file)).find(existsSync);

await build({
  entryPoints: { console: `${page}/main.tsx`, styles: `${page}/styles/index.css` },
  outdir: assets,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox124", "safari17.5"],
  loader: { ".woff2": "file" },
  assetNames: "[name]",
});
for (const name of ["index.html", "icon.svg"]) copyFileSync(`${page}/${name}`, `${assets}/${name}`);
copyFileSync(installed("elkjs/lib/elk-worker.min.js"), `${assets}/layout-worker.js`);

const licences = ["preact/LICENSE", "elkjs/LICENSE.md", "@fontsource-variable/inter/LICENSE"];
writeLicences(`${assets}/licences.txt`, licences.map(installed));
