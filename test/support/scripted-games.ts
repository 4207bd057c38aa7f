/** Games that are shell scripts, for tests of what a game may reach. */
import { chownSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect } from "vitest";
import { temporaryFolder } from "./folder.js";
import { specWith, type LoneHost, type LoneServer } from "./lone-host.js";
import { logged, NO_HEALTH, sh } from "./use-hosts.js";

export const start = (host: LoneHost, script: string, container: object = {}, pod: object = {}, server: object = {}) =>
  host.start(specWith({ ...sh(script), ...container }, pod, { ...NO_HEALTH, ...server }));

export async function linesOf(game: LoneServer): Promise<string[]> {
  const { fault } = await game.reported(({ phase }) => phase === "ended" || phase === "refused", "has ended");
  expect(fault, await game.log().catch(String)).toBeUndefined();
  return (await game.log()).split("\n").filter((line) => line && !line.startsWith("[stadion]"));
}

export const failureOf = async (game: LoneServer) =>
  (await game.reported(({ fault }) => fault, "fails or is refused")).fault!.message;

/** A game that prints who and where it is, and then waits. */
export async function startMatch(host: LoneHost, container: object = {}, pod: object = {}) {
  const script = 'echo saved > state; echo "$$ $(id -u) $AGONES_SDK_HTTP_PORT $HOME up"; exec sleep 600';
  const game = start(host, script, container, pod);
  await Promise.all([game.running(), logged(game, " up")]);
  const [pid = "", uid = "", sdkPort = "", home = ""] = (await game.log()).split(" ");
  return { game, pid: Number(pid), uid: Number(uid), sdkPort, home };
}

/** Says whether each command worked. */
export const trying = (...commands: string[]) =>
  commands.map((command) => `if (${command}) >/dev/null 2>&1; then echo yes; else echo no; fi`).join("\n");

export const post = (port: string, call: string, host = "127.0.0.1") =>
  `curl -sfg -d '{}' http://${host}:${port}/${call}`;
export const callsOf = ({ reports }: LoneServer) =>
  reports.flatMap(({ steps = [] }) => steps.map(({ sdk }) => sdk.call));

export function folderOf(uid: number, files: Record<string, string> = {}): string {
  const folder = temporaryFolder();
  for (const [name, text] of Object.entries(files)) {
    writeFileSync(path.join(folder, name), text, { mode: 0o600 });
    chownSync(path.join(folder, name), uid, uid);
  }
  chownSync(folder, uid, uid);
  return folder;
}

export const mounting = (volume: object, mount: object = {}): [object, object] => [
  { volumeMounts: [{ name: "data", mountPath: "/data", ...mount }] },
  { volumes: [{ name: "data", ...volume }] },
];
