import { existsSync } from "node:fs";

let answer: Promise<boolean> | undefined;

async function askEngine(): Promise<boolean> {
  // Loading testcontainers takes a second or more, so look for a sign of an engine first.
  if (!process.env.DOCKER_HOST && !existsSync("/var/run/docker.sock")) return false;
  const { getContainerRuntimeClient } = await import("testcontainers");
  return getContainerRuntimeClient().then(
    () => true,
    () => false,
  );
}

export function hasContainerEngine(): Promise<boolean> {
  return (answer ??= askEngine());
}
