import { readFile } from "node:fs/promises";
import path from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { parse } from "yaml";
import { z } from "zod";
import { messageOf, StadionError } from "../../../protocol/errors.js";

const DEFAULT_KUBECONFIG = path.join(".stadion", "kubeconfig");

/** Where a cluster is, and who we are to it. */
export interface ApiAccess {
  server: URL;
  /** The context's namespace, if it names one. */
  namespace?: string;
  token?: string;
  tls: { ca?: Buffer; cert?: Buffer; key?: Buffer; servername?: string; rejectUnauthorized: boolean };
  /** The kubeconfig that said so, for messages. */
  file: string;
  /** Its contexts for other addresses with the same authority: the cluster's other gateways. */
  otherGateways: string[];
}

const text = z.string().nullish();
const name = z.string();
const clusterSchema = z.object({
  server: z.string(),
  "certificate-authority": text,
  "certificate-authority-data": text,
  "tls-server-name": text,
  "insecure-skip-tls-verify": z.boolean().nullish(),
});
const userSchema = z.object({
  token: text,
  tokenFile: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
});
const kubeconfigSchema = z.object({
  "current-context": text,
  clusters: z.array(z.object({ name, cluster: clusterSchema })).min(1),
  users: z.array(z.object({ name, user: userSchema.nullish() })).nullish(),
  contexts: z.array(z.object({ name, context: z.object({ cluster: name, user: text, namespace: text }) })).min(1),
});
type Kubeconfig = z.infer<typeof kubeconfigSchema>;

/** Reads the file that `--kubeconfig` or STADION_KUBECONFIG names, or else the one that `stadion dev` writes. */
export async function loadKubeconfig(choice: { kubeconfig?: string; context?: string } = {}): Promise<ApiAccess> {
  const named = choice.kubeconfig || process.env.STADION_KUBECONFIG;
  const file = named || DEFAULT_KUBECONFIG;
  const config = parseKubeconfig(file, await readSource(file, Boolean(named)));

  const wanted = choice.context || config["current-context"];
  const only = config.contexts.length === 1 ? config.contexts[0] : undefined;
  const { context } = (wanted ? config.contexts.find((entry) => entry.name === wanted) : only) ?? {};
  if (!context) {
    const known = config.contexts.map((entry) => entry.name).join(", ");
    throw unusable(file, `it has no ${wanted ? `context "${wanted}"` : "current-context"}; give --context (${known})`);
  }
  const cluster = config.clusters.find((entry) => entry.name === context.cluster)?.cluster;
  if (!cluster) throw unusable(file, `its context names the cluster "${context.cluster}", which it does not define`);
  if (!URL.canParse(cluster.server) || new URL(cluster.server).protocol !== "https:") {
    throw unusable(file, `its server is "${cluster.server}", not an address such as https://127.0.0.1:9443`);
  }
  const user = config.users?.find((entry) => entry.name === context.user)?.user ?? {};
  return {
    file,
    otherGateways: otherGateways(config, cluster),
    server: new URL(cluster.server),
    namespace: context.namespace || undefined,
    token: user.token || (await readMaterial(file, undefined, user.tokenFile))?.toString().trim(),
    tls: {
      ca: await readMaterial(file, cluster["certificate-authority-data"], cluster["certificate-authority"]),
      cert: await readMaterial(file, user["client-certificate-data"], user["client-certificate"]),
      key: await readMaterial(file, user["client-key-data"], user["client-key"]),
      servername: cluster["tls-server-name"] || undefined,
      rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
    },
  };
}

function otherGateways({ clusters, contexts }: Kubeconfig, chosen: z.infer<typeof clusterSchema>): string[] {
  const authority = chosen["certificate-authority-data"];
  if (!authority) return [];
  const others = clusters.filter(
    ({ cluster }) => cluster["certificate-authority-data"] === authority && cluster.server !== chosen.server,
  );
  return contexts.filter(({ context }) => others.some(({ name }) => name === context.cluster)).map(({ name }) => name);
}

async function readSource(file: string, isNamed: boolean): Promise<string> {
  try {
    // Windows PowerShell's ">" writes UTF-16, with a byte order mark.
    return legacyHookDecode(await readFile(file));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw unusable(file, messageOf(error));
    const remedy = isNamed
      ? "Check --kubeconfig and STADION_KUBECONFIG."
      : 'Start one here with "stadion dev", or name its kubeconfig with --kubeconfig or STADION_KUBECONFIG.';
    throw new StadionError("NotFound", `cannot find a cluster: ${file} does not exist. ${remedy}`);
  }
}

function parseKubeconfig(file: string, source: string): Kubeconfig {
  let document: unknown;
  try {
    document = parse(source, { logLevel: "error" });
  } catch {
    // The parser's own message quotes the line, which may hold a token.
    throw unusable(file, "it is not valid YAML");
  }
  const result = kubeconfigSchema.safeParse(document);
  if (result.success) return result.data;
  const field = result.error.issues[0]?.path.join(".");
  throw unusable(file, field ? `its field ${field} is missing or wrong` : "it defines no clusters");
}

/** A certificate or key, given in place as base64 or as a path relative to the kubeconfig. */
async function readMaterial(file: string, data?: string | null, at?: string | null): Promise<Buffer | undefined> {
  if (data) return Buffer.from(data, "base64");
  if (!at) return undefined;
  try {
    return await readFile(path.resolve(path.dirname(file), at));
  } catch (error) {
    throw unusable(file, messageOf(error));
  }
}

function unusable(file: string, why: string): StadionError {
  return new StadionError("Invalid", `cannot use ${file} as a kubeconfig: ${why}`);
}
