import { failure } from "../../../protocol/errors.js";
import { CLOSED_LABEL, FLEET_LABEL, parseAllocationRequest, ROLE_LABEL } from "../../../protocol/resources/index.js";
import { AllocationError } from "../../../services/client/index.js";
import { FLEET, OTHER_FLEET } from "../fleets.js";
import type { Stage } from "../stage.js";

const WITH_ROOM = { counters: { rooms: { minAvailable: 1 } } };
const SELECTORS = {
  ready: [{}],
  preview: [{ matchLabels: { [ROLE_LABEL]: "preview" } }],
  joinable: [{ gameServerState: "Allocated", ...WITH_ROOM }, WITH_ROOM],
  anyMatch: [{ gameServerState: "Allocated" }, {}],
};

export interface Request {
  /** Its request id, and the name that it adds to its server's guests. */
  guest: string;
  wanted: keyof typeof SELECTORS;
  /** Absent in a search across fleets. */
  fleet?: string;
  /** The only server that will do. */
  server?: string;
  waitSeconds?: number;
  waitLoadedSeconds?: number;
  /** It is sent without an id, so the gateway makes one up for its own resends. */
  isAnonymous?: boolean;
  closes?: boolean;
}

/** The typed client to the fleet, the typed client to a gateway, and a call of a gateway as by REST or gRPC. */
const ROUTES = ["client", "client and gateway", "gateway"] as const;
type Route = (typeof ROUTES)[number];

export class Matchmakers {
  private readonly requests: Request[] = [];

  constructor(private readonly stage: Stage) {}

  /** One to three requests at once. */
  allocate(): string {
    const { dice } = this.stage;
    const told = Array.from({ length: dice.pick([1, 1, 2, 3]) }, () => {
      const wanted = dice.weighted({ ready: 5, preview: 1, joinable: 4 });
      const fleet = wanted === "preview" ? FLEET : dice.pick([FLEET, FLEET, FLEET, OTHER_FLEET, undefined]);
      const waitSeconds = dice.chance(0.2) ? 2 : undefined;
      return this.ask(
        this.newRequest({ wanted, fleet, waitSeconds, isAnonymous: dice.chance(0.1), closes: dice.chance(0.25) }),
      );
    });
    return told.join("; ");
  }

  /** Asks for a place in a running match of this fleet, or else for a Ready server. */
  join(fleet: string): string {
    return this.ask(this.newRequest({ wanted: "joinable", fleet }));
  }

  retry(): string {
    const request = this.stage.dice.pick(this.requests.filter(({ isAnonymous }) => !isAnonymous));
    return request ? this.ask(request) : "nothing";
  }

  retryEveryGrant(): void {
    for (const request of this.requests)
      if (!request.isAnonymous && this.stage.checks.answers.isGranted(request.guest)) this.ask(request);
  }

  newRequest(parts: Omit<Request, "guest">): Request {
    const request = { guest: `r${this.requests.length + 1}`, ...parts };
    const room = request.wanted === "joinable";
    const ready = !room && request.wanted !== "anyMatch";
    this.stage.checks.servers.onRequest(request.guest, { ready, room, closes: request.closes });
    this.requests.push(request);
    return request;
  }

  ask(request: Request, onAnswer?: (answer: any) => void): string {
    const { dice, callers, checks } = this.stage;
    const { guest, wanted, fleet = "any fleet", isAnonymous } = request;
    const route = isAnonymous ? "gateway" : dice.pick(ROUTES);
    const check = checks.answers.expect(guest);
    callers.track(this.send(request, route), (reply: any) => {
      // A retry works it out afresh.
      const { loaded, ...answer } = reply;
      check(answer);
      checks.noSdk.onAnswer(guest, loaded);
      if (answer.state === "Allocated") checks.matches.onGrant(isAnonymous ? undefined : guest, answer);
      checks.releases.onAnswer(wanted === "preview", answer);
      onAnswer?.(reply);
    });
    return `${guest} wants ${wanted} of ${fleet}, by ${route}`;
  }

  private async send(
    { guest, wanted, fleet, server, waitSeconds, waitLoadedSeconds, isAnonymous, closes }: Request,
    route: Route,
  ): Promise<unknown> {
    const { world, dice, callers } = this.stage;
    const inFleet = fleet && route !== "client" ? { [FLEET_LABEL]: fleet } : undefined;
    const body = {
      ...(!isAnonymous && { requestId: guest }),
      ...(waitSeconds && { waitSeconds }),
      ...(waitLoadedSeconds !== undefined && { waitLoadedSeconds }),
      selectors: SELECTORS[wanted].map((each: any) => ({
        ...each,
        ...(server && { gameServerName: server }),
        ...(inFleet && { matchLabels: { ...each.matchLabels, ...inFleet } }),
      })),
      metadata: { labels: { wanted, guest, ...(closes && { [CLOSED_LABEL]: "true" }) } },
      counters: { rooms: { action: "Increment" as const, amount: 1 } },
      lists: { guests: { addValues: [guest] } },
    };
    if (route === "gateway")
      return dice.pick([...callers.gateways.values()]).allocate((parseAllocationRequest(body) as any).request);

    const patience = new AbortController();
    const gaveUp = failure("Unavailable", "the matchmaker gave up");
    if (waitSeconds && dice.chance(0.3)) world.clock.after(dice.int(1, 1500), () => patience.abort(gaveUp));
    try {
      const options = { ...body, fleet: route === "client" ? fleet : undefined, signal: patience.signal };
      const { requestId, ...answer } = await callers.client.allocate(options);
      return answer;
    } catch (error) {
      if (error === gaveUp) return gaveUp;
      if (error instanceof AllocationError) return failure(error.code, error.message);
      throw error;
    }
  }
}
