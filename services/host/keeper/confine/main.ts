/**
 * Becomes one process of a game. The keeper starts this and sends it a plan. It builds the game's view of the files,
 * joins its cgroup, gives up its privileges, and replaces itself with the game's program, which so stays the keeper's
 * child. All of it is synchronous, because namespaces and capabilities belong to the thread that asks for them.
 */
import { existsSync, openSync, readFileSync, writeSync } from "node:fs";
import { constants } from "node:os";
import { messageOf } from "../../../../protocol/errors.js";
import { buildFileSystem } from "./file-system.js";
import { libc, words32 } from "./libc.js";
import { PLAN_DESCRIPTOR, SET_UP, type ConfineFailure, type ConfinePlan, type Identity } from "./plan.js";
import { joinMountNamespace } from "./trees.js";

const PRCTL = { keepCapabilities: 8, dropBound: 24, noNewPrivileges: 38, ambient: 47 };
const AMBIENT_RAISE = 2;
const CAPABILITY_VERSION = 0x20080522;
const F_SETFD = 2;
const CLOSE_RANGE_CLOEXEC = 4;
const LAST_DESCRIPTOR = 2 ** 31 - 1;
const SIG_SETMASK = 2;
const SIGNAL_SET_BYTES = 128;

const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

function fail(failure: ConfineFailure): never {
  writeSync(PLAN_DESCRIPTOR, JSON.stringify(failure));
  process.exit(1);
}

function become({ uid, gid, groups }: Identity, added: number[]): void {
  if (added.length > 0) libc.prctl(PRCTL.keepCapabilities, 1, 0, 0, 0);
  try {
    libc.setgroups(groups.length, words32(...groups));
    libc.setgid(gid);
    libc.setuid(uid);
  } catch (error) {
    const remedy = "where the agent has few ids, as in a rootless container, give it --game-user";
    fail({ message: `cannot run as the user ${uid} and the group ${gid} (${messageOf(error)}): ${remedy}` });
  }
  if (added.length === 0) return;
  const mask = added.reduce((bits, capability) => bits | (1 << capability), 0);
  libc.capset(words32(CAPABILITY_VERSION, 0), words32(mask, mask, mask, 0, 0, 0));
  for (const capability of added) libc.prctl(PRCTL.ambient, AMBIENT_RAISE, capability, 0, 0);
}

function dropCapabilities(dropped: number[]): void {
  if (dropped.length === 0) return;
  const last = Number(readFileSync("/proc/sys/kernel/cap_last_cap", "utf8"));
  for (const capability of dropped) if (capability <= last) libc.prctl(PRCTL.dropBound, capability, 0, 0, 0);
}

function provideFiles({ beside, fileSystem, user }: ConfinePlan): void {
  if (beside && joinMountNamespace(beside)) return;
  if (beside && !fileSystem) fail({ message: "its container has ended" });
  const mask = process.umask(0o022);
  if (fileSystem) buildFileSystem(fileSystem, user);
  process.umask(mask);
}

function joiningCgroup<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    fail({ message: `cannot put it in its cgroup (${messageOf(error)})` });
  }
}

/** What Node.js has set up for itself, and a program would inherit. */
function undoNode(): void {
  for (const descriptor of [0, 1, 2]) libc.fcntl(descriptor, F_SETFD, 0);
  libc.fcntl(PLAN_DESCRIPTOR, F_SETFD, 1);
  try {
    // Whatever started the agent may have left it descriptors, which Node.js passes on.
    libc.closeRange(PLAN_DESCRIPTOR, LAST_DESCRIPTOR, CLOSE_RANGE_CLOEXEC);
  } catch {
    // Linux has this from 5.11 on.
  }
  for (const signal of [constants.signals.SIGPIPE, constants.signals.SIGXFSZ]) libc.signal(signal, null);
  libc.sigprocmask(SIG_SETMASK, Buffer.alloc(SIGNAL_SET_BYTES), null);
}

function run({ argv, env, cwd }: ConfinePlan): void {
  try {
    process.chdir(cwd);
  } catch (error) {
    if (codeOf(error) === "ENOENT") fail({ message: `its working folder ${cwd} is gone, or workingDir is wrong` });
    fail({ message: `the game's user cannot enter ${cwd} (${codeOf(error)}): check workingDir and its permissions` });
  }
  writeSync(PLAN_DESCRIPTOR, SET_UP);
  if (argv.length === 0) return;
  // The program is looked for in the PATH of the caller.
  process.env.PATH = env.PATH;
  undoNode();
  try {
    libc.execvpe(argv[0] ?? "", [...argv, null], [...Object.entries(env).map((pair) => pair.join("=")), null]);
  } catch (error) {
    // A folder of the PATH that is closed to this user gives EACCES too.
    const [program = ""] = argv;
    const isMissing =
      !program.includes("/") && !env.PATH?.split(":").some((folder) => existsSync(`${folder}/${program}`));
    fail({ message: messageOf(error), code: isMissing ? "ENOENT" : codeOf(error) });
  }
}

try {
  const plan = JSON.parse(readFileSync(PLAN_DESCRIPTOR, "utf8")) as ConfinePlan;
  // This limits only what a program gets as it starts. It comes first, while the files are still the host's.
  dropCapabilities(plan.dropped ?? []);
  const entrances = joiningCgroup(() => (plan.cgroups ?? []).map((file) => openSync(file, "r+")));
  provideFiles(plan);
  // As late as it can be, so that setting up neither counts against the game's limits nor waits for them.
  joiningCgroup(() => entrances.forEach((entrance) => writeSync(entrance, "0")));
  if (plan.user) become(plan.user, plan.added ?? []);
  if (plan.noNewPrivileges) libc.prctl(PRCTL.noNewPrivileges, 1, 0, 0, 0);
  run(plan);
} catch (error) {
  fail({ message: messageOf(error) });
}
