// Compiles the source to dist/, file by file. Types are checked by `npm run typecheck`, and declared by `prepare`.
import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { build } from "esbuild";

const [page, assets] = ["services/console", "dist/services/console/assets"];

// Removes the output of sources that were moved or deleted. The rest stays, because a running Stadion may load it.
for (const file of existsSync("dist") ? readdirSync("dist", { recursive: true }) : []) {
  const [output, source] = [`dist/${file}`, file.replace(/\.(d\.ts|js)$/, ".ts")];
  if (!output.startsWith(assets) && !existsSync(source)) rmSync(output, { recursive: true, force: true });
}

const entryPoints = ["protocol", "actors", "services"]
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => `${folder}/${file}`))
  .filter((file) => file.endsWith(".ts") && !file.startsWith("services/console/"));

await build({ entryPoints, outbase: ".", outdir: "dist", format: "esm", platform: "node", target: "node20" });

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
const notices = licences.map((file) => `==== ${path.dirname(file)} ====\n\n${readFileSync(installed(file), "utf8")}`);
writeFileSync(`${assets}/licences.txt`, notices.join("\n"));
