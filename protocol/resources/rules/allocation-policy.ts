import { endpointWithPort, type GameServerAllocationPolicy } from "../allocation-policy.js";
import { SUBDOMAIN_LENGTH_MAX } from "../labels.js";
import { checkDnsLabel, checkName, isBase64, type RuleContext } from "./common.js";

export function admitAllocationPolicy(
  policy: GameServerAllocationPolicy,
  context: RuleContext<GameServerAllocationPolicy>,
): GameServerAllocationPolicy {
  const at = context.at.child("spec", "connectionInfo");
  const { allocationEndpoints, namespace, secretName, serverCa } = policy.spec.connectionInfo;
  checkDnsLabel(namespace, at.child("namespace"));
  if (secretName) checkName(secretName, SUBDOMAIN_LENGTH_MAX, at.child("secretName"));
  if (allocationEndpoints?.length === 0)
    at.child("allocationEndpoints").required("must not be empty", "add an entry, or leave it out for this cluster");
  allocationEndpoints?.forEach((endpoint, index) => {
    if (endpointWithPort(endpoint)) return;
    const field = at.child("allocationEndpoints", index);
    (endpoint.includes("@") ? field.secret() : field).invalid(
      endpoint,
      "must be HOST or HOST:PORT",
      "write it as us.example.com:443, with no scheme or path",
    );
  });
  const pem = serverCa && isBase64(serverCa) ? atob(serverCa) : "";
  // Hidden, because the likely slip is to paste the key.
  if (serverCa && (!pem.includes("-----BEGIN CERTIFICATE-----") || pem.includes("PRIVATE KEY-----")))
    at.child("serverCa").secret().invalid(serverCa, "must be certificates as PEM, in base64", "use base64 -w0 ca.pem");
  return policy;
}
