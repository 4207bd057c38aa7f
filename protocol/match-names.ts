/** A match is named after its server and its id, so naming one costs nothing, and its name leads to its server. */

const ID_DIGITS = 8;
const MATCH_NAME = new RegExp(`^(.+)-([0-9a-z]{${ID_DIGITS},})$`);

export function matchName(server: string, id: number): string {
  return `${server}-${id.toString(36).padStart(ID_DIGITS, "0")}`;
}

export function parseMatchName(name: string): { server: string; id: number } | undefined {
  const [, server, digits] = MATCH_NAME.exec(name) ?? [];
  return server && digits ? { server, id: parseInt(digits, 36) } : undefined;
}
