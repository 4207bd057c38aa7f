import { stringify } from "yaml";

export interface KubeconfigContent {
  /** API addresses. Each gets a context, and the first is the current one. */
  servers: string[];
  /** PEM. Absent if the system's authorities vouch for the API. */
  ca?: string;
  user: string;
  token: string;
  namespace?: string;
}

export function formatKubeconfig({ servers, ca, user, token, namespace = "default" }: KubeconfigContent): string {
  const nameOf = (index: number): string => (index === 0 ? "stadion" : `stadion-${index}`);
  const trust = ca && { "certificate-authority-data": Buffer.from(ca).toString("base64") };
  const kubeconfig = {
    apiVersion: "v1",
    kind: "Config",
    clusters: servers.map((server, index) => ({ name: nameOf(index), cluster: { server, ...trust } })),
    users: [{ name: user, user: { token } }],
    contexts: servers.map((_, index) => ({
      name: nameOf(index),
      context: { cluster: nameOf(index), user, namespace },
    })),
    "current-context": nameOf(0),
  };
  // kubectl reads YAML 1.1, in which a name such as "no" needs quotes.
  return stringify(kubeconfig, { lineWidth: 0, version: "1.1" });
}
