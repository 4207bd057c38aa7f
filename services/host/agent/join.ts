import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { backOffMs } from "../../../protocol/back-off.js";
import { decode, encode } from "../../../protocol/codec.js";
import { isFailure, messageOf, StadionError } from "../../../protocol/errors.js";
import { JOIN_ANEW } from "../../../protocol/words.js";
import { subjects } from "../../../protocol/subjects.js";
import { connectNats } from "../../lib/bus/index.js";
import { hashToken, newSecret, parseJoinToken, type ClusterAccess, type JoinRequest } from "../../lib/pki/index.js";
import { readJsonFile, writeJsonFile, machineName } from "../../lib/system/index.js";
import { connectionOptions, isRefusal, natsAccess, type NatsOptions } from "../../lib/bus/connection.js";
import { explainExpiry } from "../../lib/bus/node-certificates.js";

export interface JoinOptions extends NatsOptions {
  data: string;
  join?: string;
  name?: string;
}

export interface HostIdentity {
  name: string;
  token: string;
  access: ClusterAccess;
  /** The hash of the join token that was accepted. Absent until the cluster has confirmed it. */
  joinedWith?: string;
  /** Takes the place of `token` once the cluster has confirmed it. */
  nextToken?: string;
}

const ATTEMPTS_MAX = 4;
const BACK_OFF = { firstMs: 250, maxMs: 1000 };
const ANSWER_MS = 8000;

async function askToJoin(access: ClusterAccess, request: JoinRequest): Promise<void> {
  const nats = await connectNats({ ...connectionOptions(access), token: request.secret, timeout: ANSWER_MS });
  try {
    const reply = decode((await nats.request(subjects.join, encode(request), { timeout: ANSWER_MS })).data);
    if (isFailure(reply)) throw new StadionError(reply.error.code, reply.error.message);
  } finally {
    await nats.close();
  }
}

async function join(access: ClusterAccess, request: JoinRequest): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await askToJoin(access, request);
    } catch (error) {
      if (error instanceof StadionError && error.code !== "Unavailable" && error.code !== "Busy") throw error;
      if (attempt < ATTEMPTS_MAX) {
        await sleep(backOffMs(BACK_OFF, attempt - 1));
        continue;
      }
      const expired = await explainExpiry(connectionOptions(access), error);
      if (expired) throw new StadionError("Unavailable", `cannot join, as ${expired}`);
      throw new StadionError(
        "Unavailable",
        isRefusal(error)
          ? "the cluster refused the join token: it has expired or was revoked, or no `stadion server` is running. " +
              "Make a new one with `stadion credential create NAME --role join`"
          : `cannot join through NATS at ${access.servers.join(", ")} (${messageOf(error)}): ` +
              "check that this machine can reach it, or give other addresses with --nats",
      );
    }
  }
}

/** A token is replaced if it may have leaked: it was revoked, or has travelled under an authority that was rotated. */
async function tokenToJoinWith(
  kept: HostIdentity | undefined,
  { ca }: ClusterAccess,
  reachable: ClusterAccess,
): Promise<string> {
  if (!kept) return newSecret();
  // If a confirmation was lost, the cluster already knows the token that was sent.
  if (!kept.joinedWith) return kept.token;
  if (kept.nextToken) return kept.nextToken;
  if (kept.access.ca !== ca) return newSecret();
  try {
    await (await connectNats({ ...connectionOptions(reachable), token: kept.token, timeout: ANSWER_MS })).close();
  } catch (error) {
    if (isRefusal(error)) return newSecret();
  }
  return kept.token;
}

/** This host's own credential: the one in its folder, or one that it now gets with the join token. */
export async function hostIdentity(options: JoinOptions, warn: (message: string) => void): Promise<HostIdentity> {
  const file = path.join(options.data, "identity.json");
  const kept = readJsonFile<HostIdentity>(file);
  if (kept?.joinedWith && options.name && options.name !== kept.name) {
    const remedy = `leave --name out, or, ${JOIN_ANEW}`;
    throw new StadionError(
      "Invalid",
      `--name is ${options.name}, but ${options.data} belongs to ${kept.name}: ${remedy}`,
    );
  }
  const invitation = options.join ? parseJoinToken(options.join) : undefined;
  // The token that it joined with stays in the unit file, long after it has expired.
  if (kept?.joinedWith && (!invitation || hashToken(invitation.secret) === kept.joinedWith)) return kept;
  if (!invitation) {
    const remedy = "give --join a token from `stadion credential create NAME --role join`";
    throw new StadionError("Invalid", `this host has not joined a cluster yet: ${remedy}`);
  }

  const { secret, ...access } = invitation;
  const reachable = natsAccess(options, access);
  const name = kept?.joinedWith ? kept.name : (options.name ?? machineName());
  const token = await tokenToJoinWith(kept?.name === name ? kept : undefined, access, reachable);
  const isNew = token !== kept?.token;
  if (!kept?.joinedWith) writeJsonFile(file, { name, token, access });
  else if (isNew) writeJsonFile(file, { ...kept, nextToken: token });
  try {
    const previousToken = kept?.joinedWith && isNew ? kept.token : undefined;
    await join(reachable, { secret, host: name, tokenSha256: hashToken(token), previousToken });
  } catch (error) {
    // A host that has joined must start again whatever token has since been put in its configuration.
    if (!kept?.joinedWith) throw error;
    warn(`going on with the credential that this host has, since it could not join again: ${messageOf(error)}`);
    return kept;
  }
  const joined = { name, token, access, joinedWith: hashToken(secret) };
  writeJsonFile(file, joined);
  return joined;
}
