import { expect, test } from "vitest";
import { templateIdentity } from "../../../protocol/resources/index.js";
import type { HostAbilities } from "../../../protocol/resources/pod-support.js";
import { findingsOn, templateWarnings } from "../../../protocol/resources/pod-verdicts.js";
import { fleetManifest } from "../../support/api.js";
import { specWith } from "../../support/lone-host.js";

const HOSTS: Record<string, HostAbilities> = {
  root: { runtime: "process", confines: "files" },
  dev: { runtime: "process", confines: "files", gamesAreRoot: true },
  user: { runtime: "process", confines: "privileges", onlyUser: { uid: 1000, groups: [1000, 20] } },
  container: { runtime: "container" },
};

function refusers(container: object, pod: object): string {
  const isRefusing = (host: HostAbilities) =>
    findingsOn(specWith(container, pod), host).some(({ verdict }) => verdict === "refused");
  return Object.keys(HOSTS)
    .filter((name) => isRefusing(HOSTS[name]!))
    .join(" ");
}

test.each([
  [{ runAsUser: 1000, runAsGroup: 1000, runAsNonRoot: true }, ""],
  [{ runAsUser: 0 }, "root user"],
  [{ runAsUser: -1 }, "root dev user container"],
  [{ runAsGroup: 1_900_000_001 }, "root dev user"],
  [{ allowPrivilegeEscalation: false, privileged: false, capabilities: { drop: ["ALL"] } }, ""],
  [{ allowPrivilegeEscalation: true }, "root"],
  [{ capabilities: { add: ["CAP_SYS_PTRACE"] } }, "root user"],
  [{ capabilities: { drop: ["FLY"] } }, "root dev user"],
  [{ readOnlyRootFilesystem: true }, "user"],
  [{ seccompProfile: { type: "RuntimeDefault" } }, ""],
  [{ seccompProfile: { type: "Localhost" } }, "root dev user container"],
])("the securityContext %j is refused by: %s", (securityContext, hosts) => {
  expect(refusers({ securityContext }, {})).toBe(hosts);
});

test.each([
  [{ emptyDir: {} }, { readOnly: true }, "user"],
  [{ configMap: { name: "a" } }, { readOnly: true }, ""],
  [{ emptyDir: { medium: "HugePages" } }, {}, "root dev user container"],
  [{ nfs: { server: "a" } }, {}, "root dev user container"],
  [{ projected: { sources: [{ serviceAccountToken: { path: "a" } }] } }, {}, "root dev user container"],
  [{ hostPath: { path: "/a" } }, { mountPropagation: "Bidirectional" }, "root dev user container"],
])("the volume %j, mounted with %j, is refused by: %s", (volume, mount, hosts) => {
  const volumeMounts = [{ name: "a", mountPath: "/a", ...mount }];
  expect(refusers({ volumeMounts }, { volumes: [{ name: "a", ...volume }] })).toBe(hosts);
});

test("a warning says which hosts refuse a field", () => {
  const fleet = fleetManifest("a", 1, { container: { securityContext: { runAsUser: 7 } } });
  fleet.spec.template.spec.template.spec.volumes = [{ name: "a", persistentVolumeClaim: { claimName: "world" } }];
  expect(templateWarnings(fleet, undefined)).toEqual([
    expect.stringContaining("persistentVolumeClaim is refused by a host without that --claim"),
    expect.stringContaining("runAsUser is refused by an agent that is not root"),
  ]);
});

test("a 0 or a false that chooses something makes a new revision", () => {
  const contexts = [{}, { runAsUser: 0 }, { allowPrivilegeEscalation: false }, { privileged: false }];
  const [none, ...others] = contexts.map((securityContext) =>
    templateIdentity({ spec: specWith({ securityContext }) }),
  );
  expect(others.map((identity) => identity === none)).toEqual([false, false, true]);
});
