import { expect, onTestFinished, test, vi } from "vitest";
import type { SpotNotice } from "../../../../protocol/messages/index.js";
import { SpotNotices } from "../../../../services/host/agent/spot-notices.js";
import { silentLogger } from "../../../../services/lib/log/index.js";
import { serveMetadata } from "../../../support/metadata-service.js";
import { until } from "../../../support/wait.js";
import { serveWeb } from "../../../support/web-server.js";

const FUTURE = "2999-01-31T08:22:00Z";
const PAST = "2001-01-01T00:00:00Z";
const COMING = { action: "stop", time: FUTURE, deadline: "2999-01-31T08:21:00Z" };

function watch(url: string | undefined, kept?: SpotNotice) {
  const notices = new SpotNotices(url, silentLogger);
  onTestFinished(() => notices.stop());
  const host = { spotNotice: () => kept, setSpotNotice: (notice?: SpotNotice) => void (kept = notice) };
  return { notices, host, ended: notices.watch(host, 5) };
}

test("a notice is read with an IMDSv2 token, also after that has expired", async () => {
  const service = await serveMetadata();
  const { host, notices } = watch(service.url);
  await until(() => service.answered > 1, "it has asked");
  expect([host.spotNotice(), notices.problem]).toEqual([undefined, undefined]);
  Object.assign(service, { token: "another", notice: { action: "stop", time: FUTURE } });
  expect(await until(host.spotNotice, "it has the notice")).toEqual(COMING);
});

test("a notice that is no longer shown is kept until its time, and no longer", async () => {
  const service = await serveMetadata();
  const coming = watch(service.url, { ...COMING, deadline: PAST });
  const past = watch(service.url, { action: "stop", time: PAST, deadline: PAST });
  await until(() => !past.host.spotNotice() && service.answered > 6, "the past one is dropped");
  expect(coming.host.spotNotice()).toBeDefined();
});

test("a notice that is shown again keeps its deadline", async () => {
  const service = await serveMetadata();
  service.notice = { action: "stop", time: FUTURE };
  const { host } = watch(service.url, { ...COMING, deadline: PAST });
  await until(() => service.answered > 1, "it has asked twice");
  expect(host.spotNotice()?.deadline).toBe(PAST);
});

test("an answer that is no notice drains nothing, and is reported until the service recovers", async () => {
  const service = await serveMetadata();
  service.notice = { action: "terminate", time: "soon" };
  const { host, notices } = watch(service.url);
  expect(await until(() => notices.problem, "it has a problem")).toContain("not of the form");
  expect(host.spotNotice()).toBeUndefined();
  service.notice = undefined;
  await until(() => !notices.problem, "it has recovered");
});

test("only the address that was given is asked, and without one none is", async () => {
  const elsewhere = await serveMetadata();
  const { notices } = watch(await serveWeb((response) => response.writeHead(307, { location: elsewhere.url }).end()));
  expect(await until(() => notices.problem, "it has a problem")).toContain("307");
  expect(elsewhere.requests).toBe(0);
  notices.stop();

  const fetching = vi.spyOn(globalThis, "fetch").mockRejectedValue(new Error("no address was given"));
  onTestFinished(() => fetching.mockRestore());
  await watch(undefined).ended;
  expect(fetching).not.toHaveBeenCalled();
});
