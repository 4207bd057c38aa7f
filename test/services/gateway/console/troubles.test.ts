import { expect, onTestFinished, test } from "vitest";
import { admit } from "../../../../protocol/resources/index.js";
import { hashToken } from "../../../../services/lib/pki/index.js";
import { fleetManifest } from "../../../support/api.js";
import { record, server, set, startJournalRig } from "../../../support/gateway.js";

function host(name: string, state: string, spec = {}) {
  const status = { address: name, labels: {}, capacity: { ports: 9 }, free: { ports: 8 }, servers: 1, heldServers: 0 };
  return record("Host", name, { spec, status }, { namespace: "", state });
}

function fleetWith(name: string, hosts: string[]) {
  const { spec } = (admit(fleetManifest(name, hosts.length)) as any).resource;
  const release = { revisions: [{ number: 1, set: name, createdAt: 0 }], active: name, stable: name, attempt: {} };
  const fleet = record(
    "Fleet",
    name,
    { spec, status: { phase: "Healthy" }, ...release, runs: [] },
    { state: "Stable" },
  );
  const servers = hosts.map((on, index) => {
    const made = server(`${name}-${index}`, name);
    return { ...made, data: { ...made.data, host: on } };
  });
  return [fleet, set(name), ...servers];
}

function autoscaler(fleetName: string, reason: string) {
  const status = { ableToScale: false, reason, message: "the webhook is down" };
  return record("FleetAutoscaler", fleetName, { spec: { fleetName }, status });
}

test("a silent host or a failing autoscaler marks a fleet whose phase is Healthy", async () => {
  const rig = await startJournalRig();
  onTestFinished(() => rig.stop());
  await rig.append([
    ...[host("a", "Ready"), host("b", "Ready", { drain: true }), host("c", "Silent")],
    ...fleetWith("calm", ["a"]),
    ...fleetWith("split", ["a", "c", "c"]),
    ...fleetWith("unscaled", ["b"]),
    ...[autoscaler("calm", "ScheduleInactive"), autoscaler("unscaled", "WebhookUnreachable")],
  ]);
  const gateway = await rig.addGateway();

  const { fleets, totals } = await gateway.get("/console/api/overview");
  expect(totals).toMatchObject({ troubled: 2, ready: 5, readyOnSilentHosts: 2, hostsReady: 1 });
  expect(fleets.rows.map(({ name, trouble }: any) => [name, trouble?.state, trouble?.message])).toEqual([
    ["split", "HostSilent", "It has 2 servers on hosts that do not report."],
    ["unscaled", "CannotScale", "FleetAutoscaler unscaled cannot scale: the webhook is down."],
    ["calm", undefined, undefined],
  ]);
  for (const { name, trouble } of fleets.rows) {
    const page = await gateway.get(`/console/api/fleet?namespace=default&name=${name}`);
    expect([page.name, page.trouble]).toEqual([name, trouble]);
  }
  const { hosts, hostsSilent } = await gateway.get("/console/api/cluster");
  expect([hostsSilent, hosts.rows.map(({ name }: any) => name)]).toEqual([1, ["c", "b", "a"]]);
});

test("a cluster that is skipped is a cause on both pages, for those who may see its policy", async () => {
  const rig = await startJournalRig();
  onTestFinished(() => rig.stop());
  const debt = (namespace: string, policy: string, claim: string, isSilent = true) =>
    record(
      "Debt",
      claim,
      { policy, requestId: claim, since: Date.now(), reason: "no answer", isSilent },
      { namespace },
    );
  const spec = { role: "viewer", namespaces: ["red"], tokenSha256: hashToken("of-red") };
  await rig.append([
    record("Credential", "red", { spec: { spec } }, { namespace: "" }),
    ...[debt("red", "us", "1"), debt("red", "us", "2"), debt("red", "answers", "3", false)],
    ...["ap", "eu", "sa", "us"].map((policy) => debt("blue", policy, policy)),
  ]);
  const gateway = await rig.addGateway();

  for (const page of ["overview", "cluster"]) {
    const { body } = await gateway.api("GET", `/console/api/${page}`, { token: "of-red" });
    expect(body.causes.filter(({ code }: any) => code === "ClusterSkipped")).toEqual([
      {
        code: "ClusterSkipped",
        message:
          "The cluster of the allocation policy red/us gets no requests: it is skipped until it answers again (no answer).",
        nextStep: '"stadion why gsap us -n red" says more.',
      },
    ]);
  }
  const { causes } = await gateway.get("/console/api/overview");
  expect(causes.slice(-2).map(({ message }: any) => message)).toEqual([
    expect.stringContaining("blue/sa"),
    "The same goes for 2 more policies.",
  ]);
});

test("a pool's machine whose host is draining is marked, and comes first", async () => {
  const rig = await startJournalRig();
  onTestFinished(() => rig.stop());
  const spec = { minHosts: 0, maxHosts: 2, host: {}, provider: { local: {} } };
  const status = { readyHosts: 1, desiredHosts: 1, message: "it has enough" };
  const machines = ["a", "b"].map((name) => ({ name, stage: "Running", since: 0, asks: 1 }));
  await rig.append([
    ...[host("a", "Ready"), host("b", "Ready", { drain: true })],
    record("HostPool", "rented", { spec, status, machines }, { namespace: "", state: "Steady" }),
  ]);
  const gateway = await rig.addGateway();

  const { pools } = await gateway.get("/console/api/regions");
  expect(pools.rows[0].machines.map(({ name, host }: any) => [name, host.mark])).toEqual([
    ["b", "Draining"],
    ["a", undefined],
  ]);
});
