/** True for base64 that is spelt as an encoder would spell it, so that its bytes can stand for it. */
export function isPlainBase64(text: string): boolean {
  return text.length % 4 === 0 && /^[A-Za-z0-9+/]*(?:[AQgw]==|[AEIMQUYcgkosw048]=)?$/.test(text);
}
