import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { holdsSocket } from "../../../../services/host/keeper/process/process-table.js";
import { callerOf, endOf, findInTables } from "../../../../services/host/keeper/sdk/callers.js";

test.skipIf(process.platform !== "linux").each(["127.0.0.1", "::ffff:127.0.0.1"])(
  "both ways of asking Linux name who called %s",
  async (host) => {
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    const client = connect({ port: (server.address() as AddressInfo).port, host });
    const [socket] = (await once(server, "connection")) as [Socket];
    onTestFinished(() => void [client.destroy(), socket.destroy(), server.close()]);

    const caller = callerOf(socket)!;
    expect([caller.uid, holdsSocket(process.pid, caller.inode)]).toEqual([process.getuid!(), true]);
    const own = endOf(socket.localAddress, socket.localPort)!;
    expect(findInTables(endOf(socket.remoteAddress, socket.remotePort)!, own)).toEqual(caller);
    expect(findInTables(endOf("127.0.0.2", socket.remotePort)!, own)).toBeUndefined();
  },
);
