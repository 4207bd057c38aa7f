import { expect } from "vitest";
import { admit, applyMergePatch, type AdmitOptions } from "../../../protocol/resources/index.js";

export const SEEDED = { seed: 20_240_607, numRuns: 400 };

export const container = (extra = {}) => ({ name: "game", image: "example.com/game:1", ...extra });

export function serverSpec(patch = {}): any {
  const spec = { ports: [{ name: "default", containerPort: 7654 }], template: { spec: { containers: [container()] } } };
  return applyMergePatch(spec, patch);
}

export const podOf = (spec: object) => ({ template: { spec } });

export function resource(apiVersion: string, kind: string, body: object): any {
  return { apiVersion, kind, metadata: { name: "arena" }, ...body };
}

export const gameServer = (patch = {}) => resource("agones.dev/v1", "GameServer", { spec: serverSpec(patch) });

export const fleet = (spec = {}, serverPatch = {}) =>
  resource("agones.dev/v1", "Fleet", { spec: { replicas: 2, template: { spec: serverSpec(serverPatch) }, ...spec } });

export const autoscaler = (policy: object, spec = {}) =>
  resource("autoscaling.agones.dev/v1", "FleetAutoscaler", { spec: { fleetName: "arena", policy, ...spec } });

export const analysisTemplate = (...metrics: object[]) =>
  resource("stadion.dev/v1alpha1", "AnalysisTemplate", {
    spec: { metrics: metrics.map((metric) => ({ name: "crashes", provider: { fleetHealth: {} }, ...metric })) },
  });

export function admitted(object: unknown, options?: AdmitOptions): any {
  const result = admit(object, options);
  expect(result.ok ? [] : result.problems).toEqual([]);
  return result.ok && result.resource;
}

export function problemsOf(object: unknown, options?: AdmitOptions) {
  const result = admit(object, options);
  return result.ok ? [] : result.problems;
}

/** Each problem as "field Code", without the prefix that most codes share. */
export function faults(object: unknown, options?: AdmitOptions): string[] {
  return problemsOf(object, options).map(({ field, code }) => `${field} ${code.replace("FieldValue", "")}`);
}
