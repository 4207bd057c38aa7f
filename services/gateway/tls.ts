import { readFile } from "node:fs/promises";
import { createSecureContext } from "node:tls";
import type { CertificateExpiry } from "../../protocol/cluster-health.js";
import { messageOf, StadionError } from "../../protocol/errors.js";
import type { Logger } from "../lib/log/index.js";
import { expiryOf, type TlsFiles } from "../lib/pki/index.js";

/** All PEM. */
export interface TlsMaterial {
  cert: string;
  key: string;
  ca: string;
  clientCas: string[];
}

export interface TlsSource {
  current(): TlsMaterial;
  expiries(): CertificateExpiry[];
  /** Called when the files have changed, and the new key fits the new certificate. */
  onReload(listener: (material: TlsMaterial) => void): void;
}

const RELOAD_MS = 2000;

async function readMaterial({ certFile, keyFile, caFile, clientCaFiles = [] }: TlsFiles): Promise<TlsMaterial> {
  const [cert = "", key = "", ca = "", ...clientCas] = await Promise.all(
    [certFile, keyFile, caFile, ...clientCaFiles].map((file) => readFile(file, "utf8")),
  );
  return { cert, key, ca, clientCas };
}

function verified(material: TlsMaterial): TlsMaterial {
  const { cert, key, ca, clientCas } = material;
  if ([cert, key, ca, ...clientCas].some((pem) => !pem.includes("-----END ")))
    throw new Error("a file is not whole PEM");
  createSecureContext({ cert, key });
  return material;
}

/** Polls, because file watches miss the symlink swap by which Kubernetes and certbot replace a certificate. */
export async function followTlsFiles(files: TlsFiles, log: Logger, stopping: AbortSignal): Promise<TlsSource> {
  const explain = (error: unknown): string =>
    `cannot use the certificate ${files.certFile} with the key ${files.keyFile}: ${messageOf(error)}`;
  let material = await readMaterial(files)
    .then(verified)
    .catch((error: unknown) => Promise.reject(new StadionError("Invalid", explain(error))));
  const listeners = new Set<(material: TlsMaterial) => void>();
  let lastProblem: string | undefined;

  async function reload(): Promise<void> {
    try {
      const next = await readMaterial(files);
      if (JSON.stringify(next) === JSON.stringify(material)) return;
      material = verified(next);
      lastProblem = undefined;
      for (const listener of listeners) listener(material);
      log.info({ certFile: files.certFile }, "reloaded the certificate");
    } catch (error) {
      if (explain(error) !== lastProblem) log.warn(`${explain(error)}; the last good one stays in use`);
      lastProblem = explain(error);
    }
  }

  const timer = setInterval(() => void reload(), RELOAD_MS).unref();
  stopping.addEventListener("abort", () => clearInterval(timer));
  return {
    current: () => material,
    expiries: () => [
      { certificate: "authority", expiresAt: expiryOf(material.ca) },
      { certificate: "api", expiresAt: expiryOf(material.cert) },
    ],
    onReload: (listener) => void listeners.add(listener),
  };
}
