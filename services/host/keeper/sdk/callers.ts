/** Who is at the other end of a connection on the loopback. Only Linux says. */
import type { Socket } from "node:net";
import { endianness } from "node:os";
import { SDK_REFUSED_CALLER } from "../../../../protocol/words.js";
import { HAS_PROCESS_TABLE, readProcessFile } from "../process/process-table.js";

export interface Caller {
  uid: number;
  /** Names the caller's end among a process's open files. */
  inode: number;
}

interface End {
  address: Buffer;
  port: number;
}

const NETLINK = { family: 16, datagramCloseOnExec: 0x80002, socketDiagnosis: 4, byFamily: 20, request: 1 };
const FAMILY = { v4: 2, v6: 10 };
const TCP = 6;
const LISTENING = 10;
const DONT_WAIT = 0x40;
/** Places in a netlink message that holds a `struct inet_diag_req_v2`, and in one with a `struct inet_diag_msg`. */
const ASK = { type: 4, family: 16, states: 20, ports: 24, from: 28, to: 44, cookie: 64, bytes: 72 };
const ANSWER = { type: 4, state: 17, uid: 80, inode: 84, bytesMax: 1024 };

type Lookup = (from: End, to: End) => Caller | undefined;

/** One exact question. It needs no further descriptor, and its cost does not grow with the host's connections. */
async function openNetlink(): Promise<Lookup> {
  const { libc, words32 } = await import("../confine/libc.js");
  const netlink = libc.socket(NETLINK.family, NETLINK.datagramCloseOnExec, NETLINK.socketDiagnosis);
  const answer = new ArrayBuffer(ANSWER.bytesMax);
  const [bytes, shorts, words] = [Buffer.from(answer), new Uint16Array(answer), new Uint32Array(answer)];
  return (from, to) => {
    const ask = Buffer.alloc(ASK.bytes);
    ask.set(words32(ASK.bytes));
    ask.set(new Uint8Array(Uint16Array.of(NETLINK.byFamily, NETLINK.request).buffer), ASK.type);
    ask.set([from.address.length === 4 ? FAMILY.v4 : FAMILY.v6, TCP], ASK.family);
    ask.fill(0xff, ASK.states, ASK.ports).fill(0xff, ASK.cookie);
    ask.writeUInt16BE(to.port, ask.writeUInt16BE(from.port, ASK.ports));
    ask.set(from.address, ASK.from);
    ask.set(to.address, ASK.to);
    try {
      libc.send(netlink, ask, ask.length, 0);
      libc.recv(netlink, bytes, bytes.length, DONT_WAIT);
    } catch {
      return undefined;
    }
    // For a connection that has gone, Linux names whatever listens on its port.
    if (shorts[ANSWER.type / 2] !== NETLINK.byFamily || bytes[ANSWER.state] === LISTENING) return undefined;
    return { uid: words[ANSWER.uid / 4] ?? -1, inode: words[ANSWER.inode / 4] ?? 0 };
  };
}

const askNetlink = HAS_PROCESS_TABLE ? await openNetlink().catch(() => undefined) : undefined;

const V4_IN_V6 = Buffer.from("00000000000000000000ffff", "hex");

function spelling({ address, port }: End, prefix = Buffer.alloc(0)): string {
  const bytes = Buffer.concat([prefix, address]);
  const hex = (endianness() === "LE" ? bytes.swap32() : bytes).toString("hex");
  return `${hex}:${port.toString(16).padStart(4, "0")}`.toUpperCase();
}

/** For a system without that part of netlink. */
export function findInTables(from: End, to: End): Caller | undefined {
  const pairs = [undefined, V4_IN_V6].map((prefix) => ` ${spelling(from, prefix)} ${spelling(to, prefix)} `);
  const lines = (readProcessFile("self", "net/tcp") + readProcessFile("self", "net/tcp6")).split("\n");
  const fields = lines
    .find((line) => pairs.some((pair) => line.includes(pair)))
    ?.trim()
    .split(/\s+/);
  return fields && { uid: Number(fields[7]), inode: Number(fields[9]) };
}

export function endOf(address = "", port = 0): End | undefined {
  if (address === "::1") return { address: Buffer.alloc(16).fill(1, 15), port };
  return /^[\d.]+$/.test(address) ? { address: Buffer.from(address.split(".").map(Number)), port } : undefined;
}

/** Undefined also for a caller that has closed its end already: Linux then names root, whoever it was. */
export function callerOf(socket: Socket): Caller | undefined {
  const [from, to] = [endOf(socket.remoteAddress, socket.remotePort), endOf(socket.localAddress, socket.localPort)];
  const caller = from && to && (askNetlink?.(from, to) ?? findInTables(from, to));
  return caller?.inode === 0 && caller.uid === 0 ? undefined : caller;
}

/** Passes on the connections of root, of the keeper's own user, and of whom `isGame` knows. It closes the others. */
export function guarded(
  accept: (socket: Socket) => void,
  addNote: (text: string) => void,
  isGame: (caller: Caller) => boolean = () => false,
): (socket: Socket) => void {
  if (!HAS_PROCESS_TABLE) return accept;
  return (socket) => {
    const caller = callerOf(socket);
    if (caller && (caller.uid === 0 || caller.uid === process.getuid?.() || isGame(caller))) return accept(socket);
    socket.destroy();
    addNote(
      caller
        ? `${SDK_REFUSED_CALLER} that is not this game, root or the agent's user`
        : `${SDK_REFUSED_CALLER} that hung up before it could be identified: a game must wait for the answer`,
    );
  };
}
