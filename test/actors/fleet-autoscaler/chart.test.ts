import { expect, test } from "vitest";
import { fleetAutoscalerActor } from "../../../actors/fleet-autoscaler/index.js";
import { loneActor } from "../../support/lone-actor.js";

const FLEET = { kind: "Fleet", namespace: "default", name: "arena" } as const;
const buffer = (bufferSize: number, maxReplicas = 10) => ({ type: "Buffer", buffer: { bufferSize, maxReplicas } });
const webhook = { type: "Webhook", webhook: { url: "http://sizer.example.com/scale" } };
const specOf = (policy: object, more = {}) => ({
  fleetName: "arena",
  policy,
  sync: { fixedInterval: { seconds: 30 } },
  ...more,
});

function autoscaler(policy: object, more = {}) {
  const lone = loneActor(fleetAutoscalerActor, "arena-size", FLEET);
  let last = 0;
  lone.send({ type: "api.create", uid: "a", meta: {}, spec: specOf(policy, more) });
  return Object.assign(lone, {
    see(replicas: number, allocatedReplicas = 0, fields = {}) {
      const status = { replicas, allocatedReplicas, readyReplicas: replicas - allocatedReplicas, reservedReplicas: 0 };
      const seen = { number: ++last, fleetUid: "f", replicas, status, waiting: 0, perServer: {}, ...fields };
      lone.send({ type: "autoscaler.fleetSeen", ...seen });
    },
    sizes: () => lone.take("fleet.scale").map(({ replicas }) => replicas),
    answer: (result: object, id = lone.calls.at(-1)!.id) => lone.send({ type: "http.answered", id, result }),
  });
}
const says = (response: object) => ({ status: 200, body: JSON.stringify({ response }) });

test("it scales in the turn that shows an allocation, and ignores an older view", () => {
  const scaler = autoscaler(buffer(2));
  scaler.see(2);
  scaler.sizes();
  scaler.see(2, 1);
  expect(scaler.take("fleet.scale")).toMatchObject([{ replicas: 3, allocatedSeen: 1, fleetUid: "f", to: FLEET }]);
  expect(scaler.events).toEqual(["AutoScalingFleet: Scaling fleet arena from 2 to 3"]);
  scaler.see(2, 0, { number: 1 });
  expect([scaler.state, scaler.sizes()]).toEqual(["Scaling", []]);
  scaler.see(3, 1);
  expect(scaler.state).toBe("Steady");
  expect(scaler.data.status).toMatchObject({
    currentReplicas: 3,
    desiredReplicas: 3,
    ableToScale: true,
    lastAppliedPolicy: "Buffer",
  });
});

test("a size that the Fleet does not show is sent again, ever more rarely", () => {
  const scaler = autoscaler(buffer(2));
  scaler.see(5);
  scaler.advance(120_000);
  expect(scaler.sizes()).toEqual(Array(8).fill(2));
});

test("growth stopped by the maximum is reported as that, once; an ended match is still passed on", () => {
  const scaler = autoscaler(buffer(2, 4));
  scaler.see(3, 3);
  scaler.see(4, 4);
  scaler.sizes();
  scaler.see(4, 3);
  expect(scaler.take("fleet.scale")).toMatchObject([{ replicas: 4, allocatedSeen: 3 }]);
  expect(scaler.events.slice(1)).toEqual(["ScalingLimited: Scaling fleet arena was limited to maximum size of 4"]);
  expect(scaler.data.status).toMatchObject({ scalingLimited: true, reason: "AtMaximum" });
});

test("an idle autoscaler sends one message, and writes once, for each renewal", () => {
  const scaler = autoscaler(buffer(2));
  scaler.see(2);
  Object.assign(scaler, { writes: 0, sent: [] });
  for (let renewal = 0; renewal < 20; renewal++) {
    scaler.advance(30_000);
    scaler.see(2, 0, { number: 1 });
  }
  expect([scaler.writes, scaler.sent.length, scaler.take("fleet.follow").length]).toEqual([20, 20, 20]);
});

test("a missing fleet is reported once, sought ever more rarely, and scaled when it appears", () => {
  const scaler = autoscaler(buffer(2));
  for (let second = 0; second < 600; second++) {
    if (scaler.take("fleet.follow").length > 0) scaler.send({ type: "actor.absent", address: FLEET });
    scaler.advance(1000);
  }
  expect(scaler.events).toEqual(["FailedGetFleet: could not fetch fleet: arena"]);
  expect(scaler.data.status).toMatchObject({ ableToScale: false, desiredReplicas: 0, reason: "FleetMissing" });
  scaler.take("fleet.follow");
  scaler.advance(60_000);
  expect(scaler.take("fleet.follow")).toHaveLength(2);
  scaler.see(0);
  expect(scaler.sizes()).toEqual([2]);
});

test("after an edit that names another fleet, the first is let go and no longer heard", () => {
  const scaler = autoscaler(buffer(2));
  scaler.see(2, 0, { number: 900 });
  scaler.sent = [];
  scaler.send({ type: "api.update", meta: {}, spec: specOf(buffer(2), { fleetName: "duel" }) });
  expect(scaler.take("fleet.follow").map(({ to, leaseMs }) => [to.name, leaseMs > 0])).toEqual([
    ["arena", false],
    ["duel", true],
  ]);
  scaler.see(7, 7, { number: 901 });
  expect([scaler.state, scaler.sizes()]).toEqual(["SeekingFleet", []]);
});

test("the scale-down delay keeps its end across a failover, and never delays growth", () => {
  const scaler = autoscaler(buffer(2), { scaleDownDelaySeconds: 60 });
  scaler.see(6, 4);
  scaler.see(6, 0);
  scaler.advance(40_000);
  scaler.restore();
  scaler.see(6, 0);
  scaler.advance(19_999);
  expect([scaler.state, new Set(scaler.sizes())]).toEqual(["DelayingScaleDown", new Set([6])]);
  scaler.advance(1);
  scaler.see(2, 1);
  expect(scaler.sizes()).toEqual([2, 3]);
});

test("a webhook is asked once an interval; a failure, no change or a late answer leaves the size alone", () => {
  const scaler = autoscaler(webhook);
  scaler.see(4, 1, { labels: { mode: "duel" }, annotations: {} });
  const status = { replicas: 4, allocatedReplicas: 1, readyReplicas: 3, reservedReplicas: 0 };
  const request = { uid: scaler.calls[0]!.id, name: "arena", namespace: "default", status, labels: { mode: "duel" } };
  expect(JSON.parse(scaler.calls[0]!.body!)).toEqual({ request, response: null });

  scaler.answer({ problem: "no complete answer within 15s" });
  expect(scaler.data.status).toMatchObject({ ableToScale: false, message: expect.stringContaining("within 15s") });
  scaler.advance(1000);
  scaler.answer(says({ scale: true, replicas: 99 }), request.uid);
  scaler.answer(says({ scale: false }));
  scaler.see(8, 2);
  scaler.advance(29_999);
  expect([scaler.calls.length, scaler.sizes(), scaler.data.status.ableToScale]).toEqual([2, [], true]);
  scaler.advance(1);
  scaler.answer(says({ scale: true, replicas: 5 }));
  expect(scaler.take("fleet.scale")).toMatchObject([{ replicas: 5, allocatedSeen: undefined }]);
});

test("a webhook is asked again when its call is lost, after a failover, and when requests begin to wait", () => {
  const scaler = autoscaler(webhook);
  scaler.see(0);
  scaler.advance(17_000);
  scaler.restore();
  scaler.see(0);
  expect(scaler.calls).toHaveLength(3);
  scaler.answer(says({ scale: false }));
  scaler.see(0, 0, { waiting: 2 });
  scaler.advance(1000);
  scaler.answer(says({ scale: false }));
  scaler.advance(20_000);
  expect(scaler.calls.slice(3).map(({ body }) => JSON.parse(body!).request.waiting)).toEqual([2]);
});

test("an inactive schedule is silent, and begins on time with no word from the Fleet", () => {
  const scaler = autoscaler({
    type: "Schedule",
    schedule: { between: { start: "2030-01-07T12:00:45Z" }, policy: buffer(7) },
  });
  scaler.see(3);
  scaler.advance(44_999);
  expect([scaler.state, scaler.events, scaler.sizes()]).toEqual(["Inactive", [], []]);
  expect(scaler.data.status).toMatchObject({ ableToScale: true, desiredReplicas: 3, reason: "ScheduleInactive" });
  scaler.advance(1);
  expect(scaler.sizes()).toEqual([7]);
});

test("a chain falls past an ended schedule and a failing webhook, reacts at once there, and returns", () => {
  const event = {
    id: "event",
    type: "Schedule",
    schedule: { between: { end: "2030-01-07T12:00:10Z" }, policy: buffer(9) },
  };
  const scaler = autoscaler({
    type: "Chain",
    chain: [event, { id: "hook", ...webhook }, { id: "base", ...buffer(2) }],
  });
  scaler.see(9);
  scaler.advance(9999);
  expect(scaler.calls).toEqual([]);
  scaler.advance(1);
  scaler.answer({ status: 500, body: "" });
  scaler.advance(1000);
  scaler.see(2, 1);
  expect(scaler.data.status.message).toMatch(/"base", in place of "hook".*status 500/);
  scaler.answer(says({ scale: true, replicas: 6 }));
  expect([...new Set(scaler.sizes())]).toEqual([9, 2, 3, 6]);
  expect(scaler.data.status.lastAppliedPolicy).toBe("Chain:hook:Webhook");
  const applied = scaler.events.flatMap((text) => /applied ChainPolicy \| ID: (\w+)/.exec(text)?.[1] ?? []);
  expect(applied).toEqual(["event", "base", "hook"]);
});
