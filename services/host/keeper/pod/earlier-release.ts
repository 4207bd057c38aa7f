import type { DefaultedGameServerSpec, Container, Volume } from "../../../../protocol/resources/index.js";

function container(whole: Container): Container {
  const volumeMounts = whole.volumeMounts?.map((mount) => ({ ...mount, subPathExpr: undefined, readOnly: undefined }));
  const { postStart, preStop } = whole.lifecycle ?? {};
  const lifecycle = { postStart: { ...postStart, httpGet: undefined }, preStop: { ...preStop, httpGet: undefined } };
  const probes = { livenessProbe: undefined, startupProbe: undefined };
  return { ...whole, ...probes, lifecycle, volumeMounts, securityContext: undefined };
}

function volume(whole: Volume): Volume {
  const emptyDir = whole.emptyDir && { ...whole.emptyDir, medium: undefined };
  return { ...whole, emptyDir, persistentVolumeClaim: undefined, projected: undefined, downwardAPI: undefined };
}

/**
 * The template as release 0.1.0 ran it. The hooks and sidecars of its servers must find the same user and folders, and
 * no probe or limit that it left out may end their matches.
 */
export function asRunByEarlierRelease(spec: DefaultedGameServerSpec): DefaultedGameServerSpec {
  const pod = spec.template.spec;
  const earlier = {
    ...pod,
    securityContext: undefined,
    resources: undefined,
    containers: pod.containers.map(container),
    initContainers: pod.initContainers?.map(container),
    volumes: pod.volumes?.map(volume),
  };
  return { ...spec, template: { ...spec.template, spec: earlier } };
}
