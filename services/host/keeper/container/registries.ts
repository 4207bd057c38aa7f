import type { SourceData } from "../../../../protocol/messages/host-keeper.js";

const DOCKER_HUB = "docker.io";

export interface ImageName {
  /** As written, without its tag or digest. */
  repository: string;
  /** The digest if there is one, else the tag. */
  version: string;
}

export interface RegistryLogin {
  username?: string;
  password?: string;
  identitytoken?: string;
  serveraddress: string;
}

/** By registry. `auth` is USER:PASSWORD in base64. */
type LoginFile = Record<string, Omit<RegistryLogin, "serveraddress"> & { auth?: string }>;

export function parseImage(image: string): ImageName {
  const [tagged = "", digest] = image.split("@");
  const colon = tagged.lastIndexOf(":");
  // A colon before the last slash is a registry's port.
  const hasTag = colon > tagged.lastIndexOf("/");
  return {
    repository: hasTag ? tagged.slice(0, colon) : tagged,
    version: digest ?? (hasTag ? tagged.slice(colon + 1) : "latest"),
  };
}

/** The registry, then each part of the path. */
function placeOfImage(image: string): string[] {
  const parts = parseImage(image).repository.split("/");
  const namesRegistry = parts.length > 1 && /[.:]|^localhost$/.test(parts[0] ?? "");
  return placeOfKey((namesRegistry ? parts : [DOCKER_HUB, ...parts]).join("/"));
}

/** `docker login` writes keys such as https://index.docker.io/v1/. */
function placeOfKey(key: string): string[] {
  const [registry = "", ...path] = key.replace(/^https?:\/\/([^/]*)(\/v[12](?=\/|$))?/, "$1").split("/");
  return [registry.toLowerCase().replace(/^(index|registry-1)\.docker\.io$/, DOCKER_HUB), ...path.filter(Boolean)];
}

function covers([pattern = "", ...prefix]: string[], [registry = "", ...path]: string[]): boolean {
  const [wanted, labels] = [pattern.split(/(?=:)|\./), registry.split(/(?=:)|\./)];
  const fits = (label: string, index: number): boolean =>
    label === labels[index] || (label === "*" && !labels[index]?.startsWith(":"));
  return wanted.length === labels.length && wanted.every(fits) && prefix.every((part, index) => part === path[index]);
}

/** Undefined if the Secret is not of a type that holds logins. */
export function loginsIn(secret: SourceData): RegistryLogin[] | undefined {
  const [current, legacy] = [secret[".dockerconfigjson"], secret[".dockercfg"]];
  try {
    const content = Buffer.from(current ?? legacy ?? "", "base64").toString();
    const file = JSON.parse(content.replace(/^\uFEFF/, "")) as LoginFile & { auths: LoginFile };
    return Object.entries(current ? file.auths : file).map(([key, { auth, ...login }]) => {
      const [username, password] = Buffer.from(auth ?? "", "base64")
        .toString()
        .split(/:(.*)/s);
      return { ...login, ...(auth && { username, password }), serveraddress: key };
    });
  } catch {
    // The parser's message would quote the Secret.
    return undefined;
  }
}

/** The logins that the image's registry may be shown, the most specific first. */
export function loginsFor(image: string, logins: RegistryLogin[]): RegistryLogin[] {
  const place = placeOfImage(image);
  const [registry = ""] = place;
  const serveraddress = registry === DOCKER_HUB ? "https://index.docker.io/v1/" : registry;
  return logins
    .map((login) => ({ login, scope: placeOfKey(login.serveraddress) }))
    .filter(({ scope }) => covers(scope, place))
    .sort((left, right) => right.scope.join("/").length - left.scope.join("/").length)
    .map(({ login }) => ({ ...login, serveraddress }));
}
