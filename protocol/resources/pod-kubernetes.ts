import { z } from "zod";
import { flag, intOrString, noted, quantity, text, textMap, texts, whole } from "./fields.js";
import { mapValues } from "./json.js";
import { labelSelectorSchema, templateMetaSchema } from "./metadata.js";
import { probeSchema } from "./pod-probes.js";

// The fields of a Kubernetes 1.35 Pod that Stadion keeps without reading. They are here so that a slip in them is
// still caught. Each is typed as a bare ZodType, which keeps this large tree away from the type checker.

type Shape = Record<string, z.ZodType>;

const quantities = z.record(text, quantity);
const list = (item: z.ZodType): z.ZodType => z.array(item);

/** Several fields of one type, named in one text. */
function each(schema: z.ZodType, names: string): Shape {
  return Object.fromEntries(names.split(" ").map((name) => [name, schema]));
}

/** An object whose fields are all optional. A text names the fields that hold text. */
function object(...parts: (string | Shape)[]): z.ZodType {
  const fields = parts.flatMap((part) => Object.entries(typeof part === "string" ? each(text, part) : part));
  return z.object(Object.fromEntries(fields.map(([name, schema]) => [name, schema.optional()])));
}

/** Spread into a schema, these add nothing to its type. */
function ignored(...parts: Shape[]): Record<never, never> {
  return mapValues(Object.assign({}, ...parts) as Shape, (schema) => noted(schema, { ignored: true }).optional());
}

const nameAndValue = object("name value");
const byName = object("name");

export const kubernetesHookFields = ignored({ tcpSocket: object("host", { port: intOrString }) });

const claims = list(object("name request"));
export const kubernetesResourceFields = ignored({ claims });

export const kubernetesContainerFields = ignored(
  { readinessProbe: probeSchema },
  each(flag, "stdinOnce tty"),
  each(text, "terminationMessagePath terminationMessagePolicy"),
  {
    restartPolicyRules: list(object("action", { exitCodes: object("operator", { values: list(whole) }) })),
    resizePolicy: list(object("resourceName restartPolicy")),
    volumeDevices: list(object("name devicePath")),
  },
);

const podTerm = object(
  "topologyKey",
  each(labelSelectorSchema, "labelSelector namespaceSelector"),
  each(texts, "namespaces matchLabelKeys mismatchLabelKeys"),
);
const podAffinity = object({
  requiredDuringSchedulingIgnoredDuringExecution: list(podTerm),
  preferredDuringSchedulingIgnoredDuringExecution: list(object({ weight: whole, podAffinityTerm: podTerm })),
});
export const kubernetesAffinityFields = ignored(each(podAffinity, "podAffinity podAntiAffinity"));

const readOnly = { readOnly: flag };
const secretRef = { secretRef: byName };
/** The sources of a projected volume that only Kubernetes has. */
export const kubernetesProjectionFields = ignored({
  podCertificate: object("certificateChainPath credentialBundlePath keyPath keyType signerName", {
    maxExpirationSeconds: whole,
    userAnnotations: z.record(text, text),
  }),
  serviceAccountToken: object("audience path", { expirationSeconds: whole }),
  clusterTrustBundle: object("name path signerName", { labelSelector: labelSelectorSchema, optional: flag }),
});
const claimSpec = object("storageClassName volumeAttributesClassName volumeMode volumeName", {
  accessModes: texts,
  dataSource: object("apiGroup kind name"),
  dataSourceRef: object("apiGroup kind name namespace"),
  resources: object(each(quantities, "limits requests")),
  selector: labelSelectorSchema,
});

export const kubernetesVolumeFields = ignored({
  image: object("reference pullPolicy"),
  ephemeral: object({ volumeClaimTemplate: object({ metadata: templateMetaSchema, spec: claimSpec }) }),
  csi: object("driver fsType", readOnly, { nodePublishSecretRef: byName, volumeAttributes: textMap }),
  nfs: object("server path", readOnly),
  awsElasticBlockStore: object("volumeID fsType", readOnly, { partition: whole }),
  azureDisk: object("cachingMode diskName diskURI fsType kind", readOnly),
  azureFile: object("secretName shareName", readOnly),
  cephfs: object("path secretFile user", readOnly, secretRef, { monitors: texts }),
  cinder: object("volumeID fsType", readOnly, secretRef),
  fc: object("fsType", readOnly, { lun: whole }, each(texts, "targetWWNs wwids")),
  flexVolume: object("driver fsType", readOnly, secretRef, { options: textMap }),
  flocker: object("datasetName datasetUUID"),
  gcePersistentDisk: object("pdName fsType", readOnly, { partition: whole }),
  gitRepo: object("directory repository revision"),
  glusterfs: object("endpoints path", readOnly),
  iscsi: object(
    "fsType initiatorName iqn iscsiInterface targetPortal",
    readOnly,
    secretRef,
    { lun: whole, portals: texts },
    each(flag, "chapAuthDiscovery chapAuthSession"),
  ),
  photonPersistentDisk: object("pdID fsType"),
  portworxVolume: object("volumeID fsType", readOnly),
  quobyte: object("group registry tenant user volume", readOnly),
  rbd: object("fsType image keyring pool user", readOnly, secretRef, { monitors: texts }),
  scaleIO: object("fsType gateway protectionDomain storageMode storagePool system volumeName", readOnly, secretRef, {
    sslEnabled: flag,
  }),
  storageos: object("fsType volumeName volumeNamespace", readOnly, secretRef),
  vsphereVolume: object("fsType storagePolicyID storagePolicyName volumePath"),
});

export const kubernetesPodFields = ignored(
  each(text, "dnsPolicy hostname hostnameOverride preemptionPolicy priorityClassName restartPolicy runtimeClassName"),
  each(text, "schedulerName serviceAccount serviceAccountName subdomain"),
  each(flag, "automountServiceAccountToken enableServiceLinks hostIPC hostNetwork hostPID hostUsers"),
  each(flag, "setHostnameAsFQDN shareProcessNamespace"),
  each(whole, "activeDeadlineSeconds priority"),
  {
    dnsConfig: object(each(texts, "nameservers searches"), { options: list(nameAndValue) }),
    // Kubernetes adds these to a running Pod, and refuses them in a template.
    ephemeralContainers: list(z.unknown()),
    hostAliases: list(object("ip", { hostnames: texts })),
    overhead: quantities,
    readinessGates: list(object("conditionType")),
    resourceClaims: list(object("name resourceClaimName resourceClaimTemplateName")),
    schedulingGates: list(byName),
    tolerations: list(object("key operator value effect", { tolerationSeconds: whole })),
    topologySpreadConstraints: list(
      object("topologyKey whenUnsatisfiable nodeAffinityPolicy nodeTaintsPolicy", each(whole, "maxSkew minDomains"), {
        labelSelector: labelSelectorSchema,
        matchLabelKeys: texts,
      }),
    ),
    workloadRef: object("name podGroup podGroupReplicaKey"),
  },
);
