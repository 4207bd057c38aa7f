/** Whom a server's processes run as. */
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";
import type { Container } from "../../../../protocol/resources/index.js";
import { everyContainer } from "../../../../protocol/resources/pod-sources.js";
import { extraGroupsOf, securityOf, SERVER_IDS } from "../../../../protocol/resources/pod-users.js";
import type { Identity } from "../confine/plan.js";
import type { PodContext } from "../launcher.js";
import { liveProcesses, readProcessFile } from "./process-table.js";

const NOBODY: GameUser = { uid: 65_534, gid: 65_534 };

export const IS_ROOT = process.getuid?.() === 0;

/** A port has one listener on the machine, so no two live servers share an id, whichever keeper or agent they have. */
export const idOfPort = (sdkPort: number): number => SERVER_IDS.first + sdkPort;

/** Whether the id is the process's user or one of its groups, which no process but root's can give up. */
export function hasId(pid: number, id: number): boolean {
  return new RegExp(`^(Uid|Groups):.*\\b${id}\\b`, "m").test(readProcessFile(pid, "status"));
}

export const isIdInUse = (id: number): boolean => liveProcesses().some(({ pid }) => hasId(pid, id));

export class ServerUsers {
  /** The server's own user, if it runs as that, and in any case a group that only its processes have. */
  readonly id: number;

  constructor(
    private readonly context: Pick<PodContext, "placement" | "host">,
    sdkPort: number,
  ) {
    this.id = idOfPort(sdkPort);
  }

  /** Undefined: the keeper's own user and groups. */
  of(container: Container): Identity | undefined {
    if (!IS_ROOT) return undefined;
    const { host, placement } = this.context;
    const security = securityOf(placement.spec.template.spec, container);
    const { runAsUser, runAsGroup, runAsNonRoot } = security;
    const isOwn = host.hasServerUsers || (runAsNonRoot && !host.user);
    const usual = isOwn ? { uid: this.id, gid: this.id } : host.user;
    const user = runAsUser === undefined || runAsUser === usual?.uid ? usual : { uid: runAsUser, gid: runAsUser };
    const groups = extraGroupsOf(security);
    if (!user && runAsGroup === undefined && groups.length === 0) return undefined;
    return { uid: user?.uid ?? 0, gid: runAsGroup ?? user?.gid ?? 0, groups: [this.id, ...groups] };
  }

  all(): (Identity | undefined)[] {
    return everyContainer(this.context.placement.spec.template.spec).map((container) => this.of(container));
  }

  /** That of the game's own container, or else of any that is not the keeper's. */
  main(): Identity | undefined {
    const { container, template } = this.context.placement.spec;
    const game = template.spec.containers.find(({ name }) => name === container);
    return (game && this.of(game)) ?? this.all().find(Boolean);
  }

  /** Who owns what games store on the host's disk, since a server's own user ends with it. */
  get storage(): GameUser {
    return this.context.host.user ?? NOBODY;
  }

  /** Who is to own a lasting folder that is made for this user. */
  lasting(user: GameUser | undefined): GameUser | undefined {
    return user?.uid === this.id ? this.storage : user;
  }
}
