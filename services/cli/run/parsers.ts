import path from "node:path";
import { InvalidArgumentError, Option, type Command } from "commander";
import type { OfferedClaim } from "../../../protocol/messages/host-keeper.js";
import { labelKeyError, labelValueError, nameError, LABEL_LENGTH_MAX } from "../../../protocol/resources/labels.js";
import { parseQuantity } from "../../../protocol/resources/quantities.js";
import type { ImageCommand } from "../../host/agent/index.js";
import type { PortRange } from "../../lib/system/index.js";
import type { NodeAddress } from "../../server/init.js";

/** `--port-range` is also STADION_PORT_RANGE, and so on. */
export function flag(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(`STADION_${option.name().toUpperCase().replaceAll("-", "_")}`);
}

export function withFlags(command: Command, options: Option[]): Command {
  for (const option of options) command.addOption(option);
  // Commander takes any value of a switch's variable as true.
  return command.hook("preAction", () => {
    for (const option of options.filter((each) => each.isBoolean())) {
      const isFromVariable = command.getOptionValueSource(option.attributeName()) === "env";
      const isOff = /^(|0|false|no|off)$/i.test(process.env[option.envVar ?? ""] ?? "");
      if (isFromVariable && isOff) command.setOptionValue(option.attributeName(), false);
    }
  });
}

export function between(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

export const port = between(1, 65_535);

/** For a flag that may be repeated, or hold several values, which is how its variable gives them. */
export function several<Item>(
  parse: (text: string) => Item,
  separator: RegExp = /,/,
): (text: string, earlier?: Item[]) => Item[] {
  return (text, earlier = []) => {
    const parts = text.split(separator).map((part) => part.trim());
    return [...earlier, ...parts.filter(Boolean).map(parse)];
  };
}

function splitAtEquals(text: string): [string, string] | undefined {
  const at = text.indexOf("=");
  return at > 0 ? [text.slice(0, at), text.slice(at + 1)] : undefined;
}

export function namedPortRange(text: string): [name: string, range: PortRange] {
  const [name, range] = splitAtEquals(text) ?? ["default", text];
  const [from = 0, to = 0] = /^(\d+)-(\d+)$/.exec(range)?.slice(1).map(Number) ?? [];
  if (from >= 1 && from <= to && to <= 65_535) return [name, [from, to]];
  throw new InvalidArgumentError("Give the first and the last port, from 1 to 65535, such as 7000-8000.");
}

export function label(text: string): [key: string, value: string] {
  const pair = splitAtEquals(text);
  if (!pair) throw new InvalidArgumentError("Give KEY=VALUE, such as region=eu.");
  const [keyProblem, valueProblem] = [labelKeyError(pair[0]), labelValueError(pair[1])];
  if (keyProblem) throw new InvalidArgumentError(`The key's ${keyProblem}.`);
  if (valueProblem) throw new InvalidArgumentError(`The value ${valueProblem}.`);
  return pair;
}

export function region(text: string): string {
  const problem = text === "" ? "must not be empty" : labelValueError(text);
  if (problem) throw new InvalidArgumentError(`A region's name ${problem}.`);
  return text;
}

export function claim(text: string): OfferedClaim {
  const [written = "", folder] = splitAtEquals(text) ?? [];
  const [name = "", namespace, ...more] = written.split("/").reverse();
  if (!folder || more.length > 0)
    throw new InvalidArgumentError("Give [NAMESPACE/]NAME=PATH, such as world=/srv/world.");
  const problem = nameError(name);
  if (problem) throw new InvalidArgumentError(`A claim's name ${problem}.`);
  return { namespace: namespace === undefined ? undefined : resourceName(namespace), name, path: path.resolve(folder) };
}

function imageCommand(text: string): ImageCommand {
  const [pattern, command] = splitAtEquals(text) ?? [];
  if (pattern && command?.trim()) return { pattern, command };
  throw new InvalidArgumentError("Give NAME=COMMAND, such as 'registry.example/arena:*=/opt/arena/server'.");
}

/** The variable holds one a line. The flag holds one, whose command may be a script of several lines. */
export function imageCommands(text: string, earlier: ImageCommand[] = []): ImageCommand[] {
  if (text === process.env.STADION_IMAGE) return several(imageCommand, /\n/)(text, earlier);
  return [...earlier, imageCommand(text.trim())];
}

export function resourceName(text: string): string {
  const problem = nameError(text, LABEL_LENGTH_MAX);
  if (problem) throw new InvalidArgumentError(`A name ${problem}.`);
  return text;
}

export function hostAddress(text: string): string {
  const isIpv6 = URL.canParse(`http://[${text}]`);
  if (isIpv6 || nameError(text.toLowerCase()) === undefined) return text;
  throw new InvalidArgumentError("Give an IP address or a host name, with no port.");
}

export function webAddress(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return text;
  throw new InvalidArgumentError("Give a URL that starts with http:// or https://, with no user or password.");
}

export function quantity(text: string): number {
  const amount = parseQuantity(text);
  if (amount !== undefined && amount > 0) return amount;
  throw new InvalidArgumentError("Give an amount above 0 as Kubernetes writes it, such as 4, 3500m or 16Gi.");
}

export function nodeAddress(text: string): NodeAddress {
  const [, bracketed, plain, client = "4222", cluster = "6222"] =
    /^(?:\[(.+)\]|([^:]+))(?::(\d+))?(?::(\d+))?$/.exec(text) ?? [];
  const host = bracketed ?? plain;
  if (!host) throw new InvalidArgumentError("Give HOST, HOST:PORT or HOST:PORT:CLUSTER_PORT; IPv6 goes in brackets.");
  return { host: hostAddress(host), port: port(client), clusterPort: port(cluster) };
}
