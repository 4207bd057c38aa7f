import { findKind, RESOURCE_KINDS, type ResourceKind } from "../../../protocol/resources/index.js";
import { badRequest } from "../http/status.js";
import { VIEW_KINDS } from "./views/kinds.js";
import type { ServedKind } from "./views/view.js";

export interface ResourcePath {
  apiVersion: string;
  plural: string;
  namespace: string;
  name: string;
  subresource: string;
  /** The older way to ask for a watch: `/watch/` after the version. */
  isWatch: boolean;
}

export function rootOf(apiVersion: string): string {
  return apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

/** Each kind under every version that it may be written in, so that kubectl can apply the same files as Stadion. */
export const OWN_KINDS: ResourceKind[] = RESOURCE_KINDS.flatMap((kind) => [
  kind,
  ...kind.otherApiVersions.map((apiVersion) => {
    const [group = "", version = ""] = apiVersion.split("/");
    return { ...kind, apiVersion, group, version, shortNames: [] };
  }),
]);

export const SERVED_KINDS: ServedKind[] = [...OWN_KINDS, ...VIEW_KINDS];

export function kindAt({ apiVersion, plural }: ResourcePath): ServedKind | undefined {
  return SERVED_KINDS.find((kind) => kind.plural === plural && kind.apiVersion === apiVersion);
}

export function isAlias(kind: ResourceKind): boolean {
  return findKind(kind.kind).apiVersion !== kind.apiVersion;
}

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw badRequest("the path holds a % that is not followed by UTF-8 in hexadecimal");
  }
}

export function parseResourcePath(path: string): ResourcePath | undefined {
  const [root, ...segments] = path.split("/").slice(1).map(decoded);
  if ((root !== "api" && root !== "apis") || segments.some((each) => each === "" || each.includes("/")))
    return undefined;
  const apiVersion = segments.splice(0, root === "api" ? 1 : 2).join("/");
  const isWatch = segments[0] === "watch";
  if (isWatch) segments.shift();
  const [, namespace = ""] = segments[0] === "namespaces" && segments.length > 2 ? segments.splice(0, 2) : [];
  const [plural, name = "", subresource = "", extra] = segments;
  if (plural === undefined || extra !== undefined) return undefined;
  return { apiVersion, plural, namespace, name, subresource, isWatch };
}
