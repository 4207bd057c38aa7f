/** Where Podman does not take a container's settings as Docker does. */
import type { IncomingMessage } from "node:http";
import type { ContainerCreateOptions } from "dockerode";
import { shown } from "../../../../protocol/resources/problems.js";
import type { Engine } from "./engine.js";

/** By a header of its ping. Asked for its version, it would run the package manager. */
export function isPodman({ api }: Engine): Promise<boolean> {
  const request = { path: "/_ping", method: "GET", isStream: true, statusCodes: { 200: true } };
  return new Promise((resolve, reject) =>
    api.modem.dial(request, (error, answer) =>
      error ? reject(error) : resolve("libpod-api-version" in (answer as IncomingMessage).resume().headers),
    ),
  );
}

export function forPodman(config: ContainerCreateOptions, hostname: string): ContainerCreateOptions {
  // It joins a mount's settings with commas, and would read the rest of such a path as more settings.
  const cut = config.HostConfig?.Mounts?.find(({ Source, Target }) => `${Source}${Target}`.includes(","));
  if (cut) {
    const problem = "Podman takes no comma in a mountPath, a subPath or a folder of the host";
    throw new Error(`cannot mount a volume at ${shown(cut.Target)}: ${problem}, so rename it`);
  }
  // Docker passes the relay's name on with its network, and refuses another.
  return { ...config, Hostname: hostname };
}
