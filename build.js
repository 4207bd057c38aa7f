// Compiles the source to dist/, file by file. Types are checked by `npm run typecheck`, and declared by `prepare`.
import { readdirSync } from "node:fs";
import { build } from "esbuild";

const entryPoints = ["protocol", "actors", "services"]
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => `${folder}/${file}`))
  .filter((file) => file.endsWith(".ts") && !file.startsWith("services/console/page/"));

await build({ entryPoints, outbase: ".", outdir: "dist", format: "esm", platform: "node", target: "node20" });
