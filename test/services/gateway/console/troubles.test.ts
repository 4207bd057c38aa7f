import { expect, onTestFinished, test } from "vitest";
import { admit } from "../../../../protocol/resources/index.js";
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
