export type Quantity = string | number;

const QUANTITY_LENGTH_MAX = 64;
const QUANTITY = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,3}))?$/;
const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** The value times 10^shift. Shifting in the text keeps 0.1 and 100m the very same double. */
export function parseShifted(quantity: Quantity, shift: number): number | undefined {
  const written = String(quantity);
  const match = written.length <= QUANTITY_LENGTH_MAX && QUANTITY.exec(written.trim());
  if (!match) return undefined;
  const [, digits, binary, decimal = "", exponent = "0"] = match;
  const scale = binary ? 1024 ** ("KMGTPE".indexOf(binary) + 1) : 1;
  const value = Number(`${digits}e${(DECIMAL_EXPONENTS[decimal] ?? Number(exponent)) + shift}`) * scale;
  return Number.isFinite(value) ? value : undefined;
}

/** A Kubernetes quantity (`500m`, `1.5`, `256Mi`, `1e3`) in its base unit, or undefined if it is none. */
export function parseQuantity(quantity: Quantity): number | undefined {
  return parseShifted(quantity, 0);
}

export function isQuantity(quantity: Quantity): boolean {
  return parseQuantity(quantity) !== undefined;
}

/** The number in a text such as `25%`, or undefined for anything else. */
export function parsePercent(value: string | number): number | undefined {
  return typeof value === "string" && /^\d{1,9}%$/.test(value) ? Number.parseInt(value, 10) : undefined;
}
