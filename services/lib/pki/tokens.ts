import { createHash, randomBytes } from "node:crypto";

/** 192 random bits. It starts with a letter and holds no punctuation, so it needs no quoting anywhere. */
export function newSecret(): string {
  return `s${randomBytes(24).toString("hex")}`;
}

export function isStadionSecret(text: string): boolean {
  return /^s[0-9a-f]{48}$/.test(text);
}

/** What a Credential stores in place of its token. */
export function hashToken(token: string): string {
  return createHash("sha256").update(token).digest("hex");
}
