import { execFile, spawn, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import path from "node:path";
import type { Duplex } from "node:stream";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { listenForRelay, SOCKETS } from "../../../../../services/host/keeper/container/sdk-sockets.js";
import { packageRoot } from "../../../../../services/lib/system/index.js";
import { temporaryFolder } from "../../../../support/folder.js";

/** Prints, for each address, its greeting if 4 MB came back whole. */
const CALLER = `
  const sent = require("node:crypto").randomBytes(4e6);
  const call = (host, port) => new Promise((resolve) => {
    const [socket, parts] = [net.connect(port, host), []];
    socket.on("data", (part) => parts.push(part)).on("error", () => {}).on("close", () => {
      const got = Buffer.concat(parts);
      resolve(got.subarray(4).equals(sent) ? got.toString("utf8", 0, 4) : "closed");
    });
    socket.on("data", () => parts.reduce((sum, part) => sum + part.length, 0) > sent.length + 3 && socket.end());
    socket.write(sent);
  });
  const hasIpv6 = os.networkInterfaces().lo.some(({ address }) => address === "::1");
  Promise.all([call("127.0.0.1", 9357), call("127.0.0.1", 9358), call(hasIpv6 ? "::1" : "localhost", 9357)])
    .then((answers) => console.log(answers.join()));`;

const IN_A_NETWORK = ["--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];

test.skipIf(spawnSync("unshare", [...IN_A_NETWORK, "true"]).status !== 0)(
  "in a network namespace, the relay carries both ports to the keeper, and to the next one (needs root)",
  async () => {
    const folder = path.join(temporaryFolder(), "long/".repeat(30));
    const echo = (greeting: string) => (socket: Duplex) => void (socket.write(greeting), socket.pipe(socket));
    let sockets = await listenForRelay(folder, { acceptGrpc: echo("grpc"), acceptHttp: echo("http") });
    const routes = [
      { port: 9357, socket: SOCKETS.grpc },
      { port: 9358, socket: SOCKETS.http },
    ];
    const program = readFileSync(path.join(packageRoot, "dist/services/host/keeper/container/relay.js"), "utf8");
    const relay = spawn("unshare", [...IN_A_NETWORK, process.execPath, "--input-type=module", "--eval", program], {
      cwd: folder,
      env: { ...process.env, STADION_RELAY: JSON.stringify({ routes, readySocket: SOCKETS.ready }) },
    });
    onTestFinished(() => void (sockets.close(), relay.kill("SIGKILL")));
    const caller = [`--target=${relay.pid}`, "--net", process.execPath, "-e", CALLER];
    const call = async () => (await promisify(execFile)("nsenter", caller)).stdout.trim();

    await sockets.relayIsReady;
    expect(await call()).toBe("grpc,http,grpc");
    sockets.close();
    expect(await call()).toBe("closed,closed,closed");
    sockets = await listenForRelay(folder, { acceptGrpc: echo("GRPC"), acceptHttp: echo("HTTP") });
    expect(await call()).toBe("GRPC,HTTP,GRPC");
  },
);
