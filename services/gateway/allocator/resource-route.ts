import { isFailure } from "../../../protocol/errors.js";
import {
  admit,
  ALLOCATION_API_VERSION,
  isJsonObject,
  parseAllocationRequest,
  PROBLEMS_MAX,
  type Admission,
  type AllocationStatus,
  type GameServerAllocation,
} from "../../../protocol/resources/index.js";
import { timestampOf } from "../../../protocol/views/metadata.js";
import { invalid } from "../api/errors.js";
import type { AllocationCreate } from "../context.js";
import { badRequest, errorOfFailure } from "../http/status.js";
import type { Allocator } from "./allocator.js";
import { mayBeIgnored } from "./unknown-fields.js";
import { optionsInHeaders, setGrantHeaders } from "./wire-call.js";
import { wireFieldOf } from "./wire.js";

const KIND = "GameServerAllocation";

function admitIgnoringExtras(allocation: object): Admission {
  const strict = admit(allocation);
  if (strict.ok || strict.unknownFields.length === 0) return strict;
  // The list of unknown fields is cut short, and so only a short one is known to be whole.
  const areExtras = strict.unknownFields.length < PROBLEMS_MAX && strict.unknownFields.every(mayBeIgnored);
  return areExtras ? admit(allocation, { fieldValidation: "Ignore" }) : strict;
}

/** Creating a GameServerAllocation asks for a server. Nothing is stored: the reply holds the answer. */
export async function createAllocation(allocator: Allocator, create: AllocationCreate): Promise<GameServerAllocation> {
  const { namespace, body, dryRun, request, response, signal } = create;
  if (!isJsonObject(body)) throw badRequest(`the body must be a ${KIND}`);
  // Go's typed clients may omit these two fields, since the path implies them.
  const typed = { ...body, apiVersion: body["apiVersion"] || ALLOCATION_API_VERSION, kind: body["kind"] || KIND };
  const admission = create.isStrict ? admit(typed) : admitIgnoringExtras(typed);
  if (!admission.ok) throw invalid(KIND, "", admission.problems);
  if (admission.kind !== KIND) throw badRequest(`the body is a ${admission.kind}: this path takes a ${KIND}`);
  const { resource } = admission;
  if ((resource.metadata.namespace || namespace) !== namespace) {
    throw badRequest("the namespace of the provided object does not match the namespace sent on the request");
  }
  const options = parseAllocationRequest(optionsInHeaders(request));
  if (!options.ok) {
    const problems = options.problems.map((problem) => ({ ...problem, field: wireFieldOf(problem.field) }));
    throw invalid(KIND, "", problems);
  }

  const onHangUp = (run: () => void): void => (signal.aborted ? run() : signal.addEventListener("abort", run));
  const { regions } = options.request.spec;
  const spec = regions ? { ...resource.spec, regions } : resource.spec;
  const reply = dryRun
    ? ({ state: "UnAllocated", reason: "a dry run takes no server" } satisfies AllocationStatus)
    : await allocator.allocate(namespace, { ...options.request, spec }, onHangUp);
  if (isFailure(reply)) throw errorOfFailure(reply);
  setGrantHeaders(response, reply);
  const name = reply.gameServerName ?? resource.metadata.name;
  return {
    ...resource,
    metadata: { ...resource.metadata, name, namespace, creationTimestamp: timestampOf(Date.now()) },
    status: { gameServerName: "", source: "", ...reply },
  };
}
