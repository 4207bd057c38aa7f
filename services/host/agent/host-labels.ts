import type { Labels } from "../../../protocol/resources/index.js";

/** Where Go, and so Kubernetes, has another name than Node.js. */
const GO_NAMES: Record<string, string> = { x64: "amd64", ia32: "386", ppc64: "ppc64le", win32: "windows" };

/** Manifests from Kubernetes select on labels that every node there has. Those given come first, and win. */
export function hostLabels(name: string, given: Labels = {}): Labels {
  const standard = {
    "kubernetes.io/hostname": name,
    "kubernetes.io/os": GO_NAMES[process.platform] ?? process.platform,
    "kubernetes.io/arch": GO_NAMES[process.arch] ?? process.arch,
  };
  return { ...given, ...standard, ...given };
}
