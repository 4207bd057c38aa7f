/** The calls of Linux that Node.js lacks. Loading this fails on another system. */
import { getSystemErrorName } from "node:util";
import koffi from "koffi";

type Argument = number | bigint | string | Buffer | (string | null)[] | null;
type Call = (...args: Argument[]) => number;

const library = koffi.load(null);

/** The call throws as Node's own do, with a `code`. */
function declare(name: string, parameters: string, result = "int"): Call {
  const call = library.func(`${result} ${name}(${parameters})`) as Call;
  return (...args) => checked(name, call(...args));
}

function checked(name: string, result: number): number {
  if (result >= 0) return result;
  const code = getSystemErrorName(-koffi.errno());
  throw Object.assign(new Error(`${name}: ${code}`), { code });
}

const syscall = library.func("long syscall(long, ...)") as Call;

/** For calls that older C libraries lack. These have one number on every processor. */
function numbered(name: string, number: number): Call {
  const typeOf = (value: Argument): string =>
    typeof value === "number" ? "long" : typeof value === "string" ? "const char *" : "void *";
  return (...args) => checked(name, syscall(number, ...args.flatMap((value): Argument[] => [typeOf(value), value])));
}

export const libc = {
  openTree: numbered("open_tree", 428),
  moveMount: numbered("move_mount", 429),
  fsopen: numbered("fsopen", 430),
  fsconfig: numbered("fsconfig", 431),
  fsmount: numbered("fsmount", 432),
  closeRange: numbered("close_range", 436),
  mountSetattr: numbered("mount_setattr", 442),
  unshare: declare("unshare", "int"),
  setns: declare("setns", "int, int"),
  chroot: declare("chroot", "const char *"),
  fchdir: declare("fchdir", "int"),
  clone: declare("clone", "void *, void *, int, void *"),
  waitpid: declare("waitpid", "int, void *, int"),
  prctl: declare("prctl", "int, ulong, ulong, ulong, ulong"),
  capset: declare("capset", "void *, void *"),
  setgroups: declare("setgroups", "size_t, void *"),
  setgid: declare("setgid", "uint"),
  setuid: declare("setuid", "uint"),
  fcntl: declare("fcntl", "int, int, long"),
  signal: declare("signal", "int, void *", "long"),
  sigprocmask: declare("sigprocmask", "int, void *, void *"),
  execvpe: declare("execvpe", "const char *, const char **, const char **"),
  socket: declare("socket", "int, int, int"),
  send: declare("send", "int, void *, size_t, int", "long"),
  recv: declare("recv", "int, void *, size_t, int", "long"),
};

/** The address of a C function. */
export const addressOf = (name: string): bigint => koffi.address(library.symbol(name));

/** C's integers, in the processor's byte order. */
export const words32 = (...values: number[]): Buffer => Buffer.from(Uint32Array.from(values).buffer);
export const words64 = (...values: number[]): Buffer => Buffer.from(BigUint64Array.from(values.map(BigInt)).buffer);
