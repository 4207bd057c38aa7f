/** What a run can find broken: the promises of docs/failures.md, and the invariants of releases in docs/testing.md. */
export const PROMISES = {
  "one-owner": "A Ready server goes to one allocation only, and no counter or list passes its capacity.",
  "match-is-safe": "Only its game, its health check, a limit that the user set, or a delete ends a held server.",
  "acked-is-kept": "Whatever was answered with success is still there after any process is killed.",
  "retry-is-safe": "One requestId never takes two servers, and once granted it gets the same answer by any route.",
  "always-converges": "Once inputs stop, a fleet reaches its size, with each free server on the wanted template.",
  "no-false-conflict":
    "A write conflicts with every later change of spec or metadata, a conditional delete also with an allocation, and neither with anything else.",
  "no-leak": "A GameServer has one process at most, and every process and port is released with its GameServer.",
  "says-why": "Every decision and every wait has a reason that a user can read.",
  "strain-is-contained":
    "A flooded fleet goes on serving, and starves no other fleet, no operator and no report of a host.",
  "match-is-recorded": "Every match has exactly one record, which says how it ended, or is counted in a gap.",
} as const;

const INVARIANTS = {
  "one-active-set": "One set is active, and under BlueGreen it alone gives Ready servers.",
  "preview-is-apart": "Preview servers go to preview allocations, and nothing else does.",
  "gates-hold": "A build becomes active only if it starts and has passed its gates, or is fast-tracked.",
  "abort-is-final": "Once abort has returned, stable is at full size and the aborted revision gets no allocation.",
  "retired-is-closed": "A retired set gives no Ready server.",
  "closed-is-full": "A request for room never joins a closed match.",
  "counts-show-one-pool": "Duplicated free servers are not in the counts that autoscalers read.",
  "matches-count-once": "A Fleet's status.allocations counts no match twice, and no join.",
  "canary-is-exact": "A canary's share is exact.",
  "revisions-rise": "Revisions only rise, and only a new template or new values make one.",
  "pauses-once": "One attempt pauses once, and its checkpoint never falls back.",
  "restart-changes-nothing": "Restarts change neither the release nor its deadlines.",
  "own-verdicts-only": "A verdict or timer of another build decides nothing.",
  "verbs-act-on-what-was-seen": "A verb whose caller saw an earlier revision or step changes nothing.",
  "undo-skips-aborted": "An undo that names no revision releases no aborted build.",
  "healthy-has-run": "A fleet that wants servers of a build that never starts is not Healthy.",
  "config-is-released":
    "Under releaseOnConfigChange a change reaches the current revision, and no set's values change.",
  "judged-on-matches": "A build that crashes one match in five is aborted, and a good one ships after enough matches.",
  "changes-are-audited": "Each change that a credential makes has one audit entry, which is stored with it.",
  "far-hosts-stay": "A host an ocean away is not called silent because its connection broke once.",
  "notice-is-a-drain": "A spot notice drains its host by its time, through an outage and a restart of its agent.",
  "retired-is-gone": "A retired host goes only once it is empty, and leaves neither its agent nor its credential.",
  "machines-are-named": "A pool stores a machine's name before it is bought, and never has more than maxHosts.",
  "no-machine-leaks": "A pool forgets no machine, has only those that it needs once inputs stop, and leaves none.",
  "shrinking-keeps-ready": "A pool that shrinks takes no Ready server from a fleet, and buys no machine meanwhile.",
  "useless-machines-back-off": "While new machines are of no use, a pool buys them ever more slowly, and keeps none.",
  "loaded-is-true": "With onAllocate, an answer says loaded once that allocation's own command has ended with 0.",
  "empty-is-empty": "A match is ended as empty only a whole wait after its start, its last join and its last command.",
  "strict-is-strict": "Under a strict Recreate, no process starts beside one of another template.",
} as const;

export const RULES = { ...PROMISES, ...INVARIANTS };
export type Rule = keyof typeof RULES;

export class Broken extends Error {
  constructor(
    readonly rule: Rule,
    seen: string,
  ) {
    super(`${rule} is broken. "${RULES[rule]}" But ${seen}.`);
  }
}

/** `seen` says what happened if the condition is false, as a clause. */
export function ensure(condition: unknown, rule: Rule, seen: string): asserts condition {
  if (!condition) throw new Broken(rule, seen);
}
