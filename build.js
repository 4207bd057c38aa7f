// Bundles the source into dist/. Types are checked by `npm run typecheck`, and declared by `prepare`.
import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { build } from "esbuild";

const [page, assets] = ["services/console", "dist/services/console/assets"];
const filesIn = (folder) => readdirSync(folder, { recursive: true }).map((file) => `${folder}/${file}`);

function writeLicences(target, files) {
  const nameOf = (file) => path.dirname(file).replace(/^.*node_modules./, "");
  writeFileSync(target, files.map((file) => `==== ${nameOf(file)} ====\n\n${readFileSync(file, "utf8")}`).join("\n"));
}

const written = new Set(["dist/chunks", "dist/licences.txt"]);
const packages = new Set();

/** Bundles for Node.js, and notes the files that it wrote and the packages that they hold. */
async function bundle(options) {
  const forNode = { format: "esm", platform: "node", target: "node20", outbase: ".", outdir: "dist" };
  const { metafile } = await build({ ...options, ...forNode, bundle: true, metafile: true });
  for (const output of Object.keys(metafile.outputs)) written.add(output);
  for (const input of Object.keys(metafile.inputs))
    for (const folder of /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []) packages.add(folder);
}

/** What is started or imported by its path in dist/. */
const programs = [
  "cli/main",
  "client/index",
  "dev/child",
  "host/agent/inputs/unpack-main",
  "host/keeper/main",
  "host/keeper/confine/main",
  "host/keeper/no-sdk/line-thread",
  "host/keeper/no-sdk/query-thread",
  "host/keeper/process/log-copier-main",
].map((name) => `services/${name}.ts`);

// These keep their paths too. A chunk's name changes with its content, so a process that was started before an upgrade
// would not find the one that it imports later.
const importedLater = filesIn("services")
  .filter((file) => file.endsWith(".ts") && !file.startsWith(page))
  .flatMap((file) =>
    [...readFileSync(file, "utf8").matchAll(/import\("(\.[^"]+)\.js"\)/g)].map(([, name]) =>
      path.join(file, `../${name}.ts`),
    ),
  );

const sdks = [
  "services/gateway/store/aws-sdk",
  "services/gateway/host-pools/aws-sdk",
  "services/host/agent/inputs/zip-js",
];

// Node.js pays for each file that it loads, and a server would load about 800. So the source is bundled, with yaml and
// zod, which add the most files to every start. Zod is a dependency too, because the client's declarations name it.
const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
await bundle({
  entryPoints: [...new Set([...programs, ...importedLater])],
  splitting: true,
  chunkNames: "chunks/[hash]",
  external: [
    ...Object.keys(dependencies).filter((name) => name !== "zod"),
    ...sdks.map((sdk) => `*/${path.basename(sdk)}.js`),
  ],
  // For yaml, which is written as CommonJS.
  banner: {
    js: 'import { createRequire as requireAt } from "node:module";\nconst require = requireAt(import.meta.url);',
  },
});

// The AWS SDK is bundled. Installed, its 25 packages would take 22 MB on every host and in every matchmaker, and npm
// would pick later versions of them than were tested, which may need a later Node.js. So is zip.js, for its 9 MB.
for (const sdk of sdks) {
  await bundle({
    entryPoints: [`${sdk}.ts`],
    minify: true,
    // So that a stack trace can be read.
    keepNames: true,
    lineLimit: 200,
    mainFields: ["module", "main"],
  });
}

// A container is given this one as text, so it shares no chunk.
await bundle({ entryPoints: ["services/host/keeper/container/relay.ts"] });

// The few without that file are Apache-2.0, whose text the others bring.
writeLicences("dist/licences.txt", [...packages].map((folder) => path.join(folder, "LICENSE")).filter(existsSync));

// Removes what only an earlier build made. Emptying the folder first would take files from under a running Stadion.
for (const output of filesIn("dist").filter((file) => !file.startsWith(assets))) {
  const source = path.relative("dist", output).replace(/\.d\.ts$/, ".ts");
  if (!written.has(output) && !existsSync(source)) rmSync(output, { recursive: true, force: true });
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
