import path from "node:path";

/** The source's parts, lowest floor first. A part imports only itself and the floors below. */
const floors = [
  ["protocol"],
  ["actors", "services/lib"],
  ["services/supervisor", "services/gateway", "services/host", "services/client", "services/console"],
  ["services/server"],
  ["services/dev"],
  ["services/cli"],
];
const pure = ["protocol", "actors"];
const doesInputOutput = /^(nats|pino|(node:)?(fs|net|http|https|http2|dgram|tls|child_process|timers|os))(\/|$)/;

const partOf = (file) => floors.flat().find((part) => file.startsWith(`${part}/`));
const floorOf = (part) => floors.findIndex((parts) => parts.includes(part));

/** Why `file` (relative to the root) may not import `specifier`, or undefined if it may. */
export function floorProblem(file, specifier) {
  const from = partOf(file);
  if (!from) return `${file} is on no floor: move it, or add its folder to test/lint/floors.js`;
  if (!specifier.startsWith(".")) {
    return pure.includes(from) && doesInputOutput.test(specifier)
      ? `${from} does no I/O, so it may not import "${specifier}"`
      : undefined;
  }
  const target = path.posix.join(path.posix.dirname(file), specifier);
  const to = partOf(target);
  if (to === from) return undefined;
  if (!to) return `${from} may not import ${target}, which is on no floor`;
  if (from === "services/console" && to !== "protocol") return `${from} runs in a browser, and imports only protocol`;
  if (floorOf(to) > floorOf(from)) return `${from} may not import ${to}, which is on a higher floor`;
  if (floorOf(to) === floorOf(from)) return `${from} may not import ${to}, its neighbour: move what they share down`;
  return undefined;
}
