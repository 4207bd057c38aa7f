const WORDS = new Map<string, boolean | number | null>();
for (const [value, spellings] of [
  [true, "y Y yes Yes YES true True TRUE on On ON"],
  [false, "n N no No NO false False FALSE off Off OFF"],
  [null, "~ null Null NULL"],
  [Infinity, ".inf .Inf .INF +.inf +.Inf +.INF"],
  [-Infinity, "-.inf -.Inf -.INF"],
  [NaN, ".nan .NaN .NAN"],
] as const) {
  for (const spelling of spellings.split(" ")) WORDS.set(spelling, value);
}

const INTEGER = /^([+-]?)(0[xX][\da-fA-F]+|0[oO][0-7]+|0[bB][01]+|0[0-7]+)$/;
const DECIMAL = /^[+-]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][+-]?\d+)?$/;

/**
 * An unquoted scalar as kubectl reads it. That is YAML 1.1 (`yes` is true, `0644` is octal, `1_000` is a number),
 * except that dates and `12:30` stay text.
 */
export function resolvePlainScalar(source: string): string | number | boolean | null {
  if (source === "") return null;
  const word = WORDS.get(source);
  if (word !== undefined) return word;
  if (!/^[\d+.-]/.test(source)) return source;
  const digits = source.replaceAll("_", "");
  const [, sign, magnitude] = INTEGER.exec(digits) ?? [];
  const number = magnitude
    ? (sign === "-" ? -1 : 1) * Number(magnitude.replace(/^0(?=\d)/, "0o"))
    : DECIMAL.test(digits)
      ? Number(digits)
      : NaN;
  // A digest such as 12e4567 overflows, and stays text. Adding 0 turns -0 into 0.
  return Number.isFinite(number) ? number + 0 : source;
}
