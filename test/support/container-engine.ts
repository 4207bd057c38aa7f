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

/** With EXPECT_CONTAINER_ENGINE set, no test may do without this machine's engine. */
export async function hasContainerEngine(): Promise<boolean> {
  const hasOne = await (answer ??= askEngine());
  if (!hasOne && process.env.EXPECT_CONTAINER_ENGINE)
    throw new Error("EXPECT_CONTAINER_ENGINE is set, and none answers");
  return hasOne;
}
