import { expect, test } from "vitest";
import { DRAIN_DEADLINE_ANNOTATION } from "../../../protocol/resources/index.js";
import { specWith } from "../../support/lone-host.js";
import { serveMetadata } from "../../support/metadata-service.js";
import { PUPPET, tellPuppet } from "../../support/puppet.js";
import { useHosts } from "../../support/use-hosts.js";
import { until } from "../../support/wait.js";

const newHost = useHosts();
const [DEADLINE, TIME] = ["2999-01-31T08:21:00Z", "2999-01-31T08:22:00Z"];

test("a game's watch shows a spot notice that no shard has answered, and the next agent still has it", async () => {
  const service = await serveMetadata();
  const host = await newHost({ spotNoticeUrl: service.url });
  const port = await host.start(specWith({ command: PUPPET })).ready();
  const watched = () => tellPuppet(port);
  await until(async () => (await watched()).state === "Ready", "the game has heard the shard's last word");

  service.notice = { action: "terminate", time: TIME };
  await until(
    async () => (await watched()).annotations[DRAIN_DEADLINE_ANNOTATION] === DEADLINE,
    "the game hears of it",
  );
  await host.stopAgent();
  await host.startAgent({ spotNoticeUrl: undefined });
  expect(host.heartbeat()).toMatchObject({ draining: true, drainDeadline: DEADLINE });
});
