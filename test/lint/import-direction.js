import path from "node:path";

const root = path.resolve(import.meta.dirname, "../..");
const mayImport = {
  protocol: ["protocol"],
  actors: ["protocol", "actors"],
  services: ["protocol", "actors", "services"],
};
const doesInputOutput = /^(nats|pino|(node:)?(fs|net|http|https|http2|dgram|tls|child_process|timers|os))(\/|$)/;

/** Why `file` (relative to the root) may not import `specifier`, or undefined if it may. */
export function importProblem(file, specifier) {
  const [layer, service] = file.split("/");
  if (!specifier.startsWith(".")) {
    const isPure = layer !== "services";
    return isPure && doesInputOutput.test(specifier) ? `${layer}/ does no I/O, so not "${specifier}"` : undefined;
  }
  const [toLayer, toService, ...rest] = path.posix.join(path.posix.dirname(file), specifier).split("/");
  if (!mayImport[layer]?.includes(toLayer)) return `${layer}/ may not import from ${toLayer}/`;
  if (toLayer === "services" && toService !== service && rest.join("/") !== "index.js") {
    return `import the ${toService} service through its index.js`;
  }
  return undefined;
}

export const importDirection = {
  meta: { type: "problem", schema: [] },
  create(context) {
    const file = path.relative(root, context.filename).split(path.sep).join("/");
    const check = ({ source }) => {
      const message = typeof source?.value === "string" && importProblem(file, source.value);
      if (message) context.report({ node: source, message });
    };
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportAllDeclaration: check,
      ExportNamedDeclaration: check,
    };
  },
};
