import { messageOf } from "../../../protocol/errors.js";
import type { Exit, Launcher, Pod, PodContext, RunningContainer } from "./launcher.js";
import { guarded } from "./sdk/callers.js";
import { listenOnLoopback, type Listener } from "./sdk/loopback.js";

async function open({ placement: { spec }, sdk, addNote }: PodContext): Promise<Pod> {
  const listeners: Listener[] = [];
  const remove = async (): Promise<void> => listeners.forEach((listener) => listener.close());
  try {
    listeners.push(await listenOnLoopback(spec.sdkServer.grpcPort, guarded(sdk.acceptGrpc, addNote)));
    listeners.push(await listenOnLoopback(spec.sdkServer.httpPort, guarded(sdk.acceptHttp, addNote)));
  } catch (error) {
    await remove();
    const remedy = "stop the program that has the port, or change spec.sdkServer";
    throw new Error(`cannot serve the SDK (${messageOf(error)}): ${remedy}`, { cause: error });
  }
  let signal = (): void => {};
  const game: RunningContainer = { exited: new Promise<Exit>((resolve) => (signal = () => resolve({}))), signal };
  const find: Pod["find"] = async ({ name }) => (name === spec.container ? game : undefined);
  const exec = async (): Promise<Exit> => ({ code: 0 });
  const connect = (): Promise<never> => Promise.reject(new Error("a game that is run by hand is not dialled"));
  return { run: find, find, exec, probe: exec, connect, connectUdp: connect, diskBytes: async () => 0, remove };
}

/** Serves the SDK to a game that someone runs from an editor or a debugger. It starts and ends no process. */
export const attachedLauncher: Launcher = { open, adopt: open };
