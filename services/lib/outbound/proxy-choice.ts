import { BlockList, isIP } from "node:net";

/** The proxy cannot be used, or refused. The message never holds its password. */
export class ProxyError extends Error {
  override readonly name = "ProxyError";
  readonly code = "EPROXY";

  constructor(
    message: string,
    /** False if asking again would not help. */
    readonly mayPass: boolean,
  ) {
    super(message);
  }
}

const LOOPBACK = "localhost, 127.0.0.0/8, 0.0.0.0, ::1";

const unbracketed = (host: string): string => host.replace(/^\[|\]$/g, "");
const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");

function variable(name: string, env: NodeJS.ProcessEnv): { name: string; value: string } | undefined {
  const spelt = [name, name.toLowerCase()].find((each) => env[each]?.trim());
  return spelt === undefined ? undefined : { name: spelt, value: env[spelt]!.trim() };
}

function isInRange(host: string, range: string): boolean {
  const [address = "", bits] = range.split("/");
  const bitsMax = isIP(address) === 6 ? 128 : 32;
  const prefix = bits === undefined ? bitsMax : /^\d+$/.test(bits) ? Number(bits) : Infinity;
  if (!isIP(host) || !isIP(address) || prefix > bitsMax) return false;
  const list = new BlockList();
  list.addSubnet(address, prefix, familyOf(address));
  return list.check(host, familyOf(host));
}

/** A list as Go, and so kubectl, reads NO_PROXY. The npm packages for this know neither ranges nor subdomains. */
function isListed(url: URL, list: string): boolean {
  const host = unbracketed(url.hostname).replace(/\.$/, "");
  const port = url.port || (url.protocol === "https:" ? "443" : "80");
  return list.split(/[\s,]+/).some((entry) => {
    if (entry === "*") return true;
    const [, written = entry, onlyPort = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
    const name = unbracketed(written).toLowerCase().replace(/^\*\./, ".").replace(/\.$/, "");
    if (name === "" || onlyPort !== port) return false;
    if (isIP(host)) return isInRange(host, name);
    return host === name || host.endsWith(name.startsWith(".") ? name : `.${name}`);
  });
}

function settingFor(url: URL, env: NodeJS.ProcessEnv): { name: string; value: string } | undefined {
  const setting = variable(url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY", env);
  return setting && !isListed(url, `${LOOPBACK}, ${variable("NO_PROXY", env)?.value ?? ""}`) ? setting : undefined;
}

function parse(value: string): URL | undefined {
  try {
    const proxy = new URL(value.includes("://") ? value : `http://${value}`);
    decodeURIComponent(proxy.username + proxy.password);
    // An unescaped "/", "?" or "#" in a password would make the user's name the host.
    const isWhole = !(proxy.pathname + proxy.search + proxy.hash).includes("@");
    return isWhole && /^https?:$/.test(proxy.protocol) ? proxy : undefined;
  } catch {
    return undefined;
  }
}

/** The proxy for this address, by HTTPS_PROXY, HTTP_PROXY and NO_PROXY in either case. Loopback has none. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv = process.env): URL | undefined {
  const setting = settingFor(url, env);
  if (!setting) return undefined;
  const proxy = parse(setting.value);
  if (proxy) return proxy;
  const form = "http://proxy.example:3128, with any user and password percent-encoded";
  throw new ProxyError(`${setting.name} is not an address such as ${form}`, false);
}

/** For an error, after the address: " through the proxy HOST:PORT (HTTPS_PROXY)", or "" for a direct call. */
export function throughProxy(url: URL, env: NodeJS.ProcessEnv = process.env): string {
  const setting = settingFor(url, env);
  const proxy = setting && parse(setting.value);
  return proxy ? ` through the proxy ${proxy.host} (${setting.name})` : "";
}
