import { createInbox } from "nats";
import { expect, test } from "vitest";
import { subjects } from "../../protocol/subjects.js";
import { createClient } from "../../services/client/index.js";
import { commandsOf } from "../support/cli.js";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

/** More than a queue holds. Far more could hold up the pings of a slow machine, which then reconnects. */
const UNANSWERED = 10_000;
const FLEETS = "/apis/agones.dev/v1/namespaces/default/fleets";
const dev = useDev({ runtime: "simulated" });

test("a flooded fleet answers every request, leaves another served, and shows in why and its metric", async () => {
  for (const name of ["hot", "calm"]) await dev.apply(fleetManifest(name, 1));
  for (const name of ["hot", "calm"]) await dev.untilReady(name, 1);

  const [nats, inbox] = [await dev.connect(), createInbox()];
  let [sent, answered, busy] = [0, 0, 0];
  nats.subscribe(`${inbox}.*`, {
    callback(_error, message) {
      answered++;
      if (message.json<any>().error?.code === "Busy") busy++;
    },
  });
  const body = JSON.stringify({ selectors: [{ matchLabels: { game: "none" } }] });
  function flood(): void {
    for (; sent - answered < UNANSWERED; sent++)
      nats.publish(subjects.allocateFromFleet("default", "hot"), body, { reply: `${inbox}.${sent}` });
  }
  await until(() => busy > 0 || flood(), "the fleet is overloaded");

  const [grant] = await Promise.all([
    createClient(nats).allocate({ fleet: "calm" }),
    // One question gives the shard only two seconds.
    dev.untilCause(`${FLEETS}/hot`, "Overloaded", /\d+ requests were answered Busy/),
  ]);
  expect(grant.state).toBe("Allocated");
  expect(await commandsOf(dev).succeeds("why fleet calm")).not.toContain("Busy");

  await until(() => answered === sent, "every request is answered");
  const metrics = await (await fetch(`${dev.endpoints.http}/metrics`)).text();
  for (const [name, count] of Object.entries({ hot: busy, calm: 0 }))
    expect(metrics).toContain(`stadion_allocations_busy_total{fleet_name="${name}",namespace="default"} ${count}\n`);
});
