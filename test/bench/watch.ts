import type { IncomingMessage } from "node:http";
import { get } from "node:https";
import { readKubeconfig } from "../support/api.js";

export function watch(kubeconfig: string, path: string): Promise<IncomingMessage> {
  const { server, ca, token } = readKubeconfig(kubeconfig);
  return new Promise((resolve, reject) => {
    get(server + path, { ca, headers: { authorization: `Bearer ${token}` }, agent: false }, (response) =>
      response.statusCode === 200 ? resolve(response) : reject(new Error(`${path} answered ${response.statusCode}`)),
    ).on("error", reject);
  });
}
