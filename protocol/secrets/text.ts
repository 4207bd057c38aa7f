/** What is hidden in text. Every pattern takes linear time, because games and their players write much of it. */

export const HIDDEN = "<hidden>";

/** Shorter values, such as "1" or "on", would also match text that is no secret. */
const SECRET_LENGTH_MIN = 4;
const SEARCHES_MAX = 200;

const SECRET_WORD = String.raw`(?:secret|passw(?:or)?d|passphrase|token|(?:api|access|private)[-_]?key|credentials?|authorization|cookie)`;
const SECRET_NAME = new RegExp(SECRET_WORD, "i");
const VALUE = String.raw`(?:"[^"\n]{0,4096}"|'[^'\n]{0,4096}'|[^\s]+)`;

/** What follows a name in NAME=value, name: value and "name": "value", but not in a sentence or an image's tag. */
const ASSIGNS = String.raw`(?: ?= ?|: {1,8}|\\?["']: ?(?=\\?["'\d]))`;

const PATTERNS: RegExp[] = [
  // A URL's user and password, of any scheme. A password may hold "/" or "@" that nobody has escaped.
  /(:\/\/)(?:[^\s"/:@]{0,256}:(?!\d+[/?#])[^\s"]{0,512}|[^\s"/]{0,512})(?=@)/g,
  // A URL's query.
  /(:\/\/[^\s"?]{0,512}\?)[^\s"']+/g,
  new RegExp(String.raw`((?:authorization|cookie)${ASSIGNS}\\?["']?)[^\n"']+`, "gi"),
  /\b(Bearer )[\w.~+/=-]{8,}/g,
  new RegExp(String.raw`(${SECRET_WORD}(?:[-_]?key)?${ASSIGNS})(?!\\?["']?${HIDDEN})${VALUE}`, "gi"),
  // --password value and +rcon_password value.
  new RegExp(String.raw`((?:^|\s)[-+][\w.-]{0,64}${SECRET_WORD} {1,8})(?![-+])${VALUE}`, "gi"),
];
const MAY_HOLD_SECRET = new RegExp(`://|Bearer |${SECRET_WORD}`, "i");

export function soundsSecret(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** Hides what has the form of a credential. */
export function withoutCredentials(text: string): string {
  if (!MAY_HOLD_SECRET.test(text)) return text;
  return PATTERNS.reduce((rest, pattern) => rest.replace(pattern, `$1${HIDDEN}`), text);
}

/** The texts by which these values would show: each line, as it is and as JSON or a URL spells it. Longest first. */
export function spellingsOf(values: Iterable<string>): string[] {
  const lines = [...values]
    .flatMap((value) => value.split("\n"))
    .map((line) => line.trim())
    .filter((line) => line.length >= SECRET_LENGTH_MIN);
  const spellings = lines.flatMap((line) => [
    line,
    JSON.stringify(line).slice(1, -1),
    encodeURIComponent(Buffer.from(line).toString()),
  ]);
  return longestFirst(spellings);
}

/** A value that holds another must be hidden before it. */
export function longestFirst(spellings: Iterable<string>): string[] {
  return [...new Set(spellings)].sort((left, right) => right.length - left.length);
}

/** The spellings of Secrets' values, which are given in base64. */
export function spellingsOfSecrets(secrets: Iterable<Record<string, string>>): string[] {
  const values = [...secrets].flatMap((data) => Object.values(data));
  return spellingsOf(values.map((value) => Buffer.from(value, "base64").toString()));
}

/** Those that occur in the text, in their order. A Secret may have thousands of lines: then the text is read once. */
export function spellingsIn(text: string, spellings: string[]): string[] {
  if (spellings.length <= SEARCHES_MAX) return spellings.filter((spelling) => text.includes(spelling));
  const byStart = new Map<string, string[]>();
  for (const spelling of spellings) {
    const start = spelling.slice(0, SECRET_LENGTH_MIN);
    if (!byStart.get(start)?.push(spelling)) byStart.set(start, [spelling]);
  }
  const found = new Set<string>();
  for (let at = 0; at < text.length; at++) {
    for (const spelling of byStart.get(text.slice(at, at + SECRET_LENGTH_MIN)) ?? [])
      if (text.startsWith(spelling, at)) found.add(spelling);
  }
  return spellings.filter((spelling) => found.has(spelling));
}

export function withoutValues(text: string, spellings: string[], mark = HIDDEN): string {
  return spellingsIn(text, spellings).reduce((rest, spelling) => rest.replaceAll(spelling, mark), text);
}
