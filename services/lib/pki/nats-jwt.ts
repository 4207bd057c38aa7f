import { createPrivateKey, randomUUID, sign } from "node:crypto";
import { createAccount, fromSeed } from "nkeys.js";

const PKCS8_ED25519_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");

export function newIssuerSeed(): string {
  return Buffer.from(createAccount().getSeed()).toString();
}

export function issuerPublicKey(seed: string): string {
  return fromSeed(Buffer.from(seed)).getPublicKey();
}

const toPart = (value: object): string => Buffer.from(JSON.stringify(value)).toString("base64url");

/** Signs claims as NATS reads them. Node does the signing: nkeys' own would hold the event loop for milliseconds. */
export function jwtSigner(seed: string): (claims: object) => string {
  const iss = issuerPublicKey(seed);
  const rawSeed = (fromSeed(Buffer.from(seed)) as unknown as { getRawSeed(): Uint8Array }).getRawSeed();
  const key = createPrivateKey({ key: Buffer.concat([PKCS8_ED25519_PREFIX, rawSeed]), format: "der", type: "pkcs8" });
  const header = toPart({ typ: "JWT", alg: "ed25519-nkey" });
  return (claims) => {
    const signed = `${header}.${toPart({ jti: randomUUID(), iat: Math.floor(Date.now() / 1000), iss, ...claims })}`;
    return `${signed}.${sign(null, Buffer.from(signed), key).toString("base64url")}`;
  };
}

/** Does not check the signature: use it only where nobody but NATS itself may publish. */
export function claimsOf<Claims>(jwt: string): Claims {
  return JSON.parse(Buffer.from(jwt.split(".")[1] ?? "", "base64url").toString()) as Claims;
}
