import type { HostFile } from "../../../services/host/agent/host-file.js";

/** What tells one agent's place from another's, and the file in which its folder remembers its admission. */
export class Machine {
  content: HostFile["content"] = {};
  /** What the last agent here was told, if it was refused. */
  refusal?: string;
  /** For each agent that starts here. */
  distanceMs = 0;
  private boots = 0;

  constructor(
    private readonly id: string,
    readonly nextSession: () => number,
  ) {}

  get place() {
    return { boot: `${this.id}-boot-${this.boots}`, folder: "data" };
  }

  update(change: HostFile["content"]): void {
    this.content = { ...this.content, ...change };
  }

  reboot(): void {
    this.boots++;
  }
}
