import { once } from "node:events";
import { isIP } from "node:net";
import { networkInterfaces } from "node:os";
import { messageOf } from "../../../../protocol/errors.js";
import type { HostHeartbeat } from "../../../../protocol/messages/host-reports.js";
import type { Logger } from "../../../lib/log/index.js";
import { LOOPBACK } from "../../../lib/system/index.js";
import { httpPing } from "./http.js";
import { udpPing } from "./udp.js";

const LISTEN_AGAIN_MS = 2000;

/** On a machine with several addresses, a wildcard socket might answer from another than the one that was asked. */
function listeningAddress(publicAddress: string): string {
  if (publicAddress === "localhost") return LOOPBACK;
  const own = Object.values(networkInterfaces()).flatMap((addresses) => addresses ?? []);
  if (own.some(({ address }) => address === publicAddress) || /^127(\.\d+){3}$/.test(publicAddress))
    return publicAddress;
  return isIP(publicAddress) !== 4 && own.some(({ family }) => family === "IPv6") ? "::" : "0.0.0.0";
}

/** Answers players' pings over UDP and HTTP, on one port. A port that is busy never keeps the agent from its games. */
export class PingService {
  private problem: string | undefined;
  private stopListening = (): void => {};
  private retry?: NodeJS.Timeout;
  private isClosed = false;

  constructor(
    private readonly publicAddress: string,
    private readonly port: number,
    private readonly log: Logger,
  ) {}

  status(): NonNullable<HostHeartbeat["ping"]> {
    return { port: this.port, problem: this.problem };
  }

  /** Resolves after the first attempt. */
  async listen(): Promise<void> {
    const address = listeningAddress(this.publicAddress);
    const [udp, http] = [udpPing(address), httpPing()];
    const stop = (): void => {
      udp.close();
      http.server.close();
      http.closeConnections();
    };
    try {
      await once(udp.bind(this.port, address), "listening");
      await once(http.server.listen(this.port, address), "listening");
    } catch (error) {
      stop();
      if (!this.problem)
        this.log.warn(`cannot answer pings (${messageOf(error)}): trying again until the port is free`);
      this.problem = messageOf(error);
      if (!this.isClosed) this.retry = setTimeout(() => void this.listen(), LISTEN_AGAIN_MS);
      return;
    }
    if (this.isClosed) return stop();
    for (const each of [udp, http.server]) each.on("error", (err) => this.log.debug({ err }, "a ping failed"));
    [this.problem, this.stopListening] = [undefined, stop];
  }

  close(): void {
    if (!this.isClosed) this.stopListening();
    this.isClosed = true;
    clearTimeout(this.retry);
  }
}
