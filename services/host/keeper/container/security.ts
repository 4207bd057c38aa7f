/** A container's securityContext, in the Engine API's terms. */
import type { HostConfig } from "dockerode";
import type { Security } from "../../../../protocol/resources/pod-security.js";
import { extraGroupsOf } from "../../../../protocol/resources/pod-users.js";

/** Undefined leaves it to the image. */
export function userOf(
  container: string,
  { runAsUser, runAsGroup, runAsNonRoot }: Security,
  ofImage = "",
): string | undefined {
  const user = runAsUser?.toString() ?? (ofImage.split(":")[0] || "0");
  // As in Kubernetes, a name will not do: only the image knows whether it stands for root.
  if (runAsNonRoot && !/^0*[1-9]\d*$/.test(user)) {
    const problem = `the container "${container}" has runAsNonRoot, and its image runs as the user "${user}"`;
    throw new Error(`${problem}: set securityContext.runAsUser to a number above 0`);
  }
  return runAsGroup === undefined ? runAsUser?.toString() : `${user}:${runAsGroup}`;
}

export function privilegesOf(security: Security): HostConfig {
  const { capabilities, allowPrivilegeEscalation, seccompProfile, appArmorProfile } = security;
  const groups = extraGroupsOf(security).map(String);
  const options = [
    allowPrivilegeEscalation === false ? "no-new-privileges" : [],
    seccompProfile?.type === "Unconfined" ? "seccomp=unconfined" : [],
    appArmorProfile?.type === "Unconfined" ? "apparmor=unconfined" : [],
  ].flat();
  return {
    GroupAdd: groups.length > 0 ? groups : undefined,
    SecurityOpt: options.length > 0 ? options : undefined,
    CapAdd: capabilities?.add,
    CapDrop: capabilities?.drop,
    Privileged: security.privileged,
    ReadonlyRootfs: security.readOnlyRootFilesystem,
  };
}
