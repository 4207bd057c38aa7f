import { mkdirSync } from "node:fs";
import { messageOf } from "../../../protocol/errors.js";
import type { StartInputs } from "../../../protocol/messages/host-keeper.js";
import type { ServerView } from "../../../protocol/messages/host-link.js";
import type { SdkCall } from "../../../protocol/messages/host-reports.js";
import {
  isHeldView,
  isLeavingView,
  sparesMatch,
  stepsAfter,
  type Fault,
  type KeptServer,
  type ServerFacts,
  type Step,
} from "../../../protocol/messages/host-runtime.js";
import { limitationsOf } from "../../../protocol/resources/pod-verdicts.js";
import { spellingsOfSecrets } from "../../../protocol/secrets/text.js";
import { HOST_SHORT_OF_DISK, SDK_LIMIT_REACHED } from "../../../protocol/words.js";
import { diskSpace } from "../../lib/system/index.js";
import { attachedLauncher } from "./attached-launcher.js";
import type { DescriptorBudget } from "./descriptors.js";
import { attempt, logError } from "./error-log.js";
import { collect } from "./files/collect.js";
import { removeFolder } from "./server-folder.js";
import { GameLogs } from "./game-logs.js";
import { GameNotes } from "./game-notes.js";
import { GameStore, type GameOrigin, type GameState } from "./game-store.js";
import { GameWatch } from "./game-watch.js";
import { beginGrace, graceLeftMs } from "./grace.js";
import type { Exit } from "./launcher.js";
import { launcherFor } from "./launchers.js";
import type { HostLayout } from "./layout.js";
import { asRunByEarlierRelease } from "./pod/earlier-release.js";
import { faultOfExit, KEEPER_LOST, MAY_BE_DUE_TO_DISK, withoutSecrets } from "./pod/exits.js";
import { PodRun } from "./pod/pod-run.js";
import { PortCheck } from "./port-check.js";
import { memoryFolderOf } from "./pod/volumes.js";
import { SdkServer } from "./sdk/server.js";
import { SdkSession, type SdkGame } from "./sdk/session.js";

const TEXT_LENGTH_MAX = 2000;
const NO_INPUTS: StartInputs = { secrets: {}, configMaps: {}, commands: {}, path: "" };

/** One server in a keeper: its containers, and its state, which is written to disk before it is reported. */
export class Game implements SdkGame {
  private readonly store: GameStore;
  private readonly logs: GameLogs;
  private readonly folder: string;
  private readonly watch: GameWatch;
  private readonly stopping = new AbortController();
  private readonly portCheck: PortCheck;
  private readonly session = new SdkSession(this);
  private readonly sdkServer: SdkServer;
  private readonly notes = new GameNotes(
    () => this.state.facts.phase === "running" && this.change({ note: this.note() }),
  );
  private inputs = NO_INPUTS;
  run?: PodRun;
  /** True from an adoption until a ping shows that the game has found the SDK again. */
  private isDisconnected = false;

  constructor(
    readonly origin: GameOrigin,
    private readonly state: GameState,
    private readonly layout: HostLayout,
    descriptors: DescriptorBudget,
    private readonly report: (facts: ServerFacts) => void,
  ) {
    const { server } = origin.placement;
    this.sdkServer = new SdkServer(this.session, descriptors);
    if (this.hasEnded) this.sdkServer.close();
    this.store = new GameStore(layout.server(server.uid));
    this.logs = new GameLogs(layout.logsOf(server));
    this.folder = layout.game(server.uid);
    this.watch = new GameWatch({
      origin,
      state,
      logs: this.logs,
      notes: this.notes,
      signal: this.stopping.signal,
      run: () => this.run,
      save: () => this.save(),
      addStep: (call) => this.addStep(call),
      unhealthy: (message) => this.recordUnhealthy(message),
      withoutSecrets: (text) => withoutSecrets(text, this.inputs),
    });
    this.portCheck = new PortCheck(origin.placement, {
      portUse: () => this.run?.portUse(),
      isHeld: () => isHeldView(this.state.view),
      failed: () => this.checkPorts(),
    });
  }

  get hasEnded(): boolean {
    return this.state.facts.phase === "ended";
  }

  get isStopping(): boolean {
    return this.state.killAt !== undefined;
  }

  kept(): KeptServer {
    return { placement: this.origin.placement, view: this.state.view, facts: this.state.facts };
  }

  /** Also after the host's folder was emptied. */
  writeFiles(): void {
    this.store.write("origin", this.origin);
    this.store.write("state", this.state);
    if (this.inputs !== NO_INPUTS && !this.hasEnded) this.store.write("supplies", this.inputs);
    if (!this.logs.summary()) this.logs.begin(this.origin.placement);
  }

  /** Throws, and keeps nothing, if the disk does not take a record from which another keeper could take over. */
  accept(): void {
    try {
      this.writeFiles();
    } catch (error) {
      this.sdkServer.close();
      this.forget();
      throw error;
    }
    this.report(this.state.facts);
  }

  start(inputs: StartInputs): void {
    if (this.state.isStarted || this.state.killAt !== undefined) return;
    try {
      this.store.write("supplies", (this.inputs = inputs));
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      this.run = this.createRun();
    } catch (error) {
      return this.fail({ code: "StartFailed", message: messageOf(error) });
    }
    this.state.isStarted = true;
    this.save();
    void this.run.start();
  }

  /** Takes over from a keeper that has died. */
  async adopt(): Promise<void> {
    const { state } = this;
    this.save();
    if (this.hasEnded) return;
    if (!state.isStarted) return state.killAt === undefined ? undefined : this.end();
    this.inputs = this.store.read("supplies") ?? NO_INPUTS;
    if (state.facts.note && state.facts.phase === "running") this.notes.include(state.facts.note.split("; "));
    this.run = this.createRun();
    const hasGame = await this.run.adopt(state.pod).catch((error: unknown) => logError("adopt a server", error));
    if (state.killAt !== undefined) return this.run.stop(graceLeftMs(state));
    if (!hasGame || state.facts.phase !== "running") return this.gameExited({}, false);
    this.isDisconnected = !this.origin.isAttached;
    this.watch.adopted();
    this.checkConnection();
  }

  fail(fault: Fault): void {
    if (this.state.isStarted) return;
    this.recordFault(fault);
    this.stop();
  }

  show(view: ServerView): void {
    const hasChanged = JSON.stringify(view) !== JSON.stringify(this.state.view);
    this.state.view = view;
    this.state.facts = { ...this.state.facts, steps: stepsAfter(this.state.facts.steps, view) };
    this.save();
    if (hasChanged) this.session.viewChanged();
    this.watch.viewChanged();
    this.checkConnection();
    this.checkPorts();
  }

  stop(graceSeconds?: number): void {
    if (this.hasEnded) return;
    const isFirst = this.state.killAt === undefined;
    const graceMs = beginGrace(this.state, this.origin, graceSeconds);
    this.save();
    this.stopping.abort();
    this.watch.stop();
    this.portCheck.stop();
    if (this.run) this.run.stop(graceMs);
    else if (isFirst) void this.end();
  }

  /** Its record has not asked for this, and must not take the game's exit for the finish of its match. */
  quit(graceSeconds: number): void {
    if (!this.isStopping && !this.hasEnded && isHeldView(this.state.view))
      this.state.facts = { ...this.state.facts, exit: { wasStopped: true } };
    this.stop(graceSeconds);
  }

  forget(): void {
    this.store.remove();
  }

  view(): ServerView {
    return this.state.view;
  }

  pendingSteps(): Step[] {
    return this.state.facts.steps;
  }

  addStep(sdk: SdkCall): number {
    const lastNumber = (): number => this.state.facts.steps.at(-1)?.number ?? this.state.view.lastStep;
    if (sdk.call === "shutdown") this.state.hasCalledShutdown = true;
    this.portCheck.pass(sdk, () =>
      this.change({ steps: [...this.state.facts.steps, { number: lastNumber() + 1, sdk }] }),
    );
    return lastNumber();
  }

  ping(): void {
    this.isDisconnected = false;
    this.watch.ping();
  }

  reachedLimit(text: string): void {
    this.watch.excuse();
    this.notes.add(`${SDK_LIMIT_REACHED}: ${text}`);
  }

  private createRun(): PodRun {
    const { origin, inputs, folder, logs } = this;
    const { placement } = origin;
    return new PodRun(
      origin.isAttached ? attachedLauncher : launcherFor(origin.runtime),
      {
        ...origin,
        placement: origin.host.abilities ? placement : { ...placement, spec: asRunByEarlierRelease(placement.spec) },
        inputs,
        folder,
        logs,
        sdk: this.sdkServer,
        view: () => this.view(),
        save: (pod) => {
          this.state.pod = pod;
          this.save();
        },
        progress: (note) => this.state.facts.phase === "accepted" && this.change({ note }),
        addNote: (text) => this.notes.add(text),
      },
      {
        gameStarted: () => this.gameStarted(),
        gameStartedUp: () => this.watch.startedUp(),
        gameUnhealthy: (message) => this.recordUnhealthy(message),
        gameExited: (exit, othersRun) => this.gameExited(exit, othersRun),
        failed: (fault, container) => {
          if (container) this.change({ exit: { lastLines: this.lastLines(container) } });
          this.recordFault(fault);
          this.stop();
        },
        overLimit: (fault) => {
          this.recordFault(fault);
          this.stop(0);
        },
        exited: (files) => collect(this.kept(), this.layout, files),
        ended: () => void this.end(),
      },
    );
  }

  private gameStarted(): void {
    const { placement, runtime, host, isAttached } = this.origin;
    if (!isAttached) this.notes.include(limitationsOf(placement.spec, host.abilities ?? { runtime }));
    this.change({ phase: "running", note: this.note() });
    this.watch.started();
  }

  private recordUnhealthy(message: string): void {
    this.recordFault({ code: "HealthCheckFailed", message });
  }

  private checkPorts(): void {
    const { fault } = this.portCheck;
    const { view, facts } = this.state;
    if (!fault || isLeavingView(view)) return;
    if (isHeldView(view)) this.notes.add(fault.message);
    const isFree = !isHeldView(view) || facts.steps.some(({ sdk }) => sdk.call === "ready");
    if (isFree && !facts.fault) this.recordFault(fault);
  }

  private gameExited(exit: Exit, othersRun: boolean): void {
    const [{ state }, { spec }] = [this, this.origin.placement];
    const isExpected = state.killAt !== undefined || state.hasCalledShutdown;
    const fault = isExpected ? undefined : faultOfExit(exit);
    const lastLines = (state.facts.fault ?? fault) && this.lastLines(spec.container);
    // Not reported yet: the record acts only on the fault or the end, whose report includes this.
    state.facts = { ...state.facts, exit: { code: exit.code, signal: exit.signal, lastLines, ...state.facts.exit } };
    if (fault) this.recordFault(fault);
    // The other containers, and collecting files, take time, and nobody must be sent here meanwhile.
    else if ((othersRun || spec.collect) && !isExpected) this.addStep({ call: "shutdown", exited: true });
    this.stop();
  }

  private async end(): Promise<void> {
    this.sdkServer.close();
    for (const folder of [memoryFolderOf(this.folder), this.folder])
      await removeFolder(folder).catch((error: unknown) => logError("remove a folder", error));
    attempt("close a log", () => this.logs.finish(this.state.facts));
    attempt("note the secrets in a log", () =>
      this.logs.noteSecrets(spellingsOfSecrets(Object.values(this.inputs.secrets))),
    );
    this.store.remove("supplies");
    this.change({ phase: "ended", note: this.note() });
  }

  /** The first fault is kept. Only one that a held server survives may be replaced. */
  private recordFault({ code, message }: Fault): void {
    const { fault } = this.state.facts;
    if (fault && !sparesMatch(fault)) return;
    const shortage = MAY_BE_DUE_TO_DISK.includes(code) && diskSpace(this.layout.dataDir)?.shortage;
    const text = shortage ? `${message}, while ${HOST_SHORT_OF_DISK}, with ${shortage}` : message;
    this.change({ fault: { code, message: withoutSecrets(text, this.inputs).slice(0, TEXT_LENGTH_MAX) } });
  }

  /** Most SDKs never reopen a broken watch. A match does not need one, but a free server would miss its allocation. */
  private checkConnection(): void {
    const { view, facts } = this.state;
    if (facts.phase !== "running" || isLeavingView(view)) return;
    if (isHeldView(view) && facts.fault && sparesMatch(facts.fault)) this.change({ fault: undefined });
    if (!isHeldView(view) && this.isDisconnected && !facts.fault) this.recordFault(KEEPER_LOST);
  }

  private lastLines(container: string): string | undefined {
    return (
      attempt("read a log", () => this.logs.lastLines(container, (text) => withoutSecrets(text, this.inputs))) ||
      undefined
    );
  }

  private note(): string | undefined {
    return withoutSecrets(this.notes.text, this.inputs).slice(0, TEXT_LENGTH_MAX) || undefined;
  }

  private change(change: Partial<ServerFacts>): void {
    this.state.facts = { ...this.state.facts, ...change };
    this.save();
    this.report(this.state.facts);
  }

  private save(): void {
    this.store.saveState(this.state);
  }
}
