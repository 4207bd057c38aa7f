import { expect, test } from "vitest";
import { fleetManifest } from "../support/api.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";
import { openWatch } from "../support/watch.js";

const dev = useDev({ ports: 5 });

test("a server's log can be read whole, by its last lines, followed, and after the server has gone", async () => {
  const script = "trap 'echo 4; exit' TERM; echo 1; echo 2; echo 3; while sleep 0.2; do :; done 2>/dev/null";
  const options = { container: { command: ["sh", "-c", script] }, server: { health: { disabled: true } } };
  const { spec } = fleetManifest("", 0, options).spec.template;
  await dev.apply({ apiVersion: "agones.dev/v1", kind: "GameServer", metadata: { name: "talker" }, spec });
  const url = "/apis/agones.dev/v1/namespaces/default/gameservers/talker";
  const log = async (query = "") => (await dev.api("GET", `${url}/log${query}`)).body;

  await until(async () => (await log()) === "1\n2\n3\n", "the game has written");
  expect([await log("?tailLines=2"), await log("?tailLines=9"), await log("?tailLines=0")]).toEqual([
    "2\n3\n",
    "1\n2\n3\n",
    "",
  ]);

  expect((await dev.cli(["logs", "talker", "--tail-bytes", "4"])).stdout).toBe("2\n3\n");
  expect((await dev.cli(["logs", "talker", "--tail", "1"])).stdout).toBe("3\n");

  const followed = await openWatch(dev.kubeconfig, `${url}/log?follow=true&tailLines=1`, { parse: String });
  await dev.api("DELETE", url);
  await followed.ended;
  expect(followed.events).toEqual(["3", "4", expect.stringMatching(/^\[stadion\] /)]);
  await until(async () => (await dev.api("GET", url)).status === 404, "the server has gone");
  expect(await log()).toMatch(/^1\n2\n3\n4\n/);
  expect((await dev.api("GET", `${url}-never/log`)).status).toBe(404);
});
