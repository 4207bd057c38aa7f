import type { CredentialRole } from "../../protocol/resources/index.js";
import { hashToken, newSecret } from "../../services/lib/pki/index.js";
import type { apiClient } from "./api.js";

/** What `stadion credential create` does for any role but join, without the cost of a process. */
export async function newToken(
  client: ReturnType<typeof apiClient>,
  name: string,
  role: CredentialRole,
  ...namespaces: string[]
): Promise<string> {
  const token = newSecret();
  const spec = { role, namespaces: namespaces.length > 0 ? namespaces : undefined, tokenSha256: hashToken(token) };
  await client.apply({ apiVersion: "stadion.dev/v1alpha1", kind: "Credential", metadata: { name }, spec });
  return token;
}
