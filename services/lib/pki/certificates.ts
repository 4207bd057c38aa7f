import { KeyObject, createPrivateKey, webcrypto, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import path from "node:path";
import { writePrivateFile } from "../system/index.js";

/** Both PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

const DAY_MS = 86_400_000;
const AUTHORITY_DAYS = 3650;
export const CERTIFICATE_DAYS = 730;
const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

// Slow to load, and needed only when a certificate is made.
const loadLibrary = (): Promise<typeof import("@peculiar/x509")> => import("@peculiar/x509");

/** Starts a day ago, for machines whose clocks are behind. */
function validFor(days: number): { notBefore: Date; notAfter: Date } {
  return { notBefore: new Date(Date.now() - DAY_MS), notAfter: new Date(Date.now() + days * DAY_MS) };
}

function newKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
}

function toPair(certificate: { toString(format: "pem"): string }, key: webcrypto.CryptoKey): KeyPair {
  return {
    cert: `${certificate.toString("pem")}\n`,
    key: KeyObject.from(key).export({ type: "pkcs8", format: "pem" }).toString(),
  };
}

export async function createAuthority(): Promise<KeyPair> {
  const [x509, keys] = await Promise.all([loadLibrary(), newKeys()]);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: "CN=Stadion authority",
    keys,
    signingAlgorithm: ALGORITHM,
    ...validFor(AUTHORITY_DAYS),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return toPair(certificate, keys.privateKey);
}

/** For these host names and IP addresses. It also serves as a client's, because NATS nodes dial each other. */
export async function issueCertificate(authority: KeyPair, commonName: string, names: string[]): Promise<KeyPair> {
  const [x509, keys] = await Promise.all([loadLibrary(), newKeys()]);
  const issuer = new x509.X509Certificate(authority.cert);
  const authorityKey = createPrivateKey(authority.key).export({ type: "pkcs8", format: "der" });
  const certificate = await x509.X509CertificateGenerator.create({
    subject: [{ CN: [commonName] }],
    issuer: issuer.subjectName,
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey("pkcs8", authorityKey, ALGORITHM, false, ["sign"]),
    signingAlgorithm: ALGORITHM,
    ...validFor(CERTIFICATE_DAYS),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth]),
      new x509.SubjectAlternativeNameExtension(names.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }))),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
    ],
  });
  return toPair(certificate, keys.privateKey);
}

export function expiryOf(cert: string): number {
  return Date.parse(new X509Certificate(cert).validTo);
}

export function daysLeft(cert: string): number {
  return Math.floor((expiryOf(cert) - Date.now()) / DAY_MS);
}

export interface TlsFiles {
  certFile: string;
  keyFile: string;
  caFile: string;
  /** The holder of a certificate from one of these authorities may allocate. */
  clientCaFiles?: string[];
}

export function tlsFilesIn(folder: string): TlsFiles {
  const at = (name: string): string => path.join(folder, name);
  return { certFile: at("cert.pem"), keyFile: at("key.pem"), caFile: at("ca.pem") };
}

/** Issues a certificate, and puts it in the folder with its key and the authority's certificate. */
export async function writeTlsFiles(
  folder: string,
  authority: KeyPair,
  commonName: string,
  names: string[],
): Promise<void> {
  const { cert, key } = await issueCertificate(authority, commonName, [...new Set(names)]);
  const { certFile, keyFile, caFile } = tlsFilesIn(folder);
  writePrivateFile(caFile, authority.cert);
  writePrivateFile(keyFile, key);
  writePrivateFile(certFile, cert);
}
