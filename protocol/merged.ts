const NOTHING: object | undefined = undefined;

/**
 * `{ ...first, ...second }`, for paths that every allocation or server takes. In Node.js 20, an object that starts
 * as a spread and then gains a key gets a hidden class of its own, which is slow to make and slows all that reads it.
 */
export function merged<First extends object>(first: First): First;
export function merged<First extends object, Second extends object>(
  first: First | undefined,
  second: Second,
): First & Second;
export function merged<First extends object>(first: First | undefined, second: First | undefined): First;
export function merged(first: object | undefined, second?: object): object {
  return { ...NOTHING, ...first, ...second };
}
