/** Each namespace has its own, so that knowing a digest gives no right to a build. Expiry never looks here. */
export function buildKey(namespace: string, sha256: string): string {
  return `builds/${namespace}/${sha256.toLowerCase()}`;
}
