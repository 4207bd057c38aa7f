/**
 * Who may do what on NATS.
 *
 * Permissions alone would not do: NATS does not check a request's reply subject, so a matchmaker could have a server
 * write its answer into the journal. Each kind of client therefore has an account of its own, which imports only the
 * services that it needs. NATS replaces the reply subject on the way in, and keeps each account's inboxes apart.
 *
 * Matchmakers that are limited to namespaces are the exception. The servers must see their reply subjects, to ignore
 * a request whose answer would not be heard. So their requests are imported unchanged, under a prefix of their own,
 * to which only `PublicSubjects` subscribes.
 */
import { hostCredentialName } from "../../../protocol/resources/cluster.js";
import { WAIT_SECONDS_MAX } from "../../../protocol/resources/limits.js";
import { LIMITED_CLIENTS, PRIVATE_INBOXES, subjects, tokenInbox, toToken } from "../../../protocol/subjects.js";
import type { Configuration } from "../nats-server/index.js";
import type { ServerKeys } from "./cluster-keys.js";
import { issuerPublicKey } from "./nats-jwt.js";

export const NATS_USERS = { server: "stadion-server", system: "stadion-system" };

const SERVERS = "STADION";
export const SERVERS_ACCOUNT = SERVERS;
const SYSTEM = "SYS";
export const CLIENT_ACCOUNTS = {
  matchmakers: "STADION_MATCHMAKERS",
  limited: "STADION_LIMITED_MATCHMAKERS",
  hosts: "STADION_HOSTS",
  joining: "STADION_JOINING",
};

export interface NatsGrant {
  account: string;
  publish: string[];
  subscribe: string[];
  /** May answer the requests that it receives. */
  answers?: boolean;
}

/** The account in which NATS is to put the holder of a grant. */
export type AccountOf = (grant: NatsGrant) => Promise<string>;

/** How long a reply may take: longer than the longest wait for a server. */
export const ANSWER_SECONDS_MAX = WAIT_SECONDS_MAX + 60;

const ALLOCATE = subjects.allocateInNamespace(">");
const MATCHES = subjects.matches("*", "*");
const DEFAULT_INBOXES = "_INBOX.>";

/** Replies under this prefix reach the holder of that credential alone. */
export function privateInbox(credentialName: string): string {
  return `${PRIVATE_INBOXES}.${toToken(credentialName)}`;
}

/** Without `namespaces`, everywhere. */
export function allocatorGrant(credentialName: string, tokenSha256: string, namespaces?: string[]): NatsGrant {
  const ownInboxes = [privateInbox(credentialName), tokenInbox(tokenSha256)].map((prefix) => `${prefix}.>`);
  if (!namespaces) {
    return { account: CLIENT_ACCOUNTS.matchmakers, publish: [ALLOCATE], subscribe: [DEFAULT_INBOXES, ...ownInboxes] };
  }
  return {
    account: CLIENT_ACCOUNTS.limited,
    publish: namespaces.flatMap((name) => [subjects.allocateInNamespace(name), subjects.allocateFromFleet(name, ">")]),
    subscribe: ownInboxes,
  };
}

export function matchmakerGrant(credentialName: string, tokenSha256: string, namespaces?: string[]): NatsGrant {
  const grant = allocatorGrant(credentialName, tokenSha256, namespaces);
  return { ...grant, publish: [...grant.publish, ...(namespaces ?? ["*"]).map((name) => subjects.matches(name, "*"))] };
}

export function hostGrant(host: string): NatsGrant {
  return {
    account: CLIENT_ACCOUNTS.hosts,
    publish: [subjects.fromHost(host, ">")],
    subscribe: [subjects.toHost(host, ">"), `${privateInbox(hostCredentialName(host))}.>`],
    answers: true,
  };
}

/** For `stadion dev`, where one process may run many hosts. */
export const everyHostGrant: NatsGrant = {
  account: CLIENT_ACCOUNTS.hosts,
  publish: [subjects.fromAnyHost(">")],
  subscribe: [subjects.toAnyHost(">"), DEFAULT_INBOXES],
  answers: true,
};

export const joinGrant: NatsGrant = {
  account: CLIENT_ACCOUNTS.joining,
  publish: [subjects.join],
  subscribe: [DEFAULT_INBOXES],
};

/** A user that is written in NATS' configuration, and so needs no Credential. */
export interface FixedUser {
  user: string;
  password: string;
  grant: NatsGrant;
}

/** The `accounts` and `authorization` of every node. NATS asks the servers about each client that is not listed. */
export function accountsConfiguration(keys: ServerKeys, fixedUsers: FixedUser[] = []): Configuration {
  const usersOf = (account: string): Configuration[] =>
    fixedUsers
      .filter(({ grant }) => grant.account === account)
      .map(({ user, password, grant: { publish, subscribe, answers } }) => {
        const allow_responses = answers ? { max: -1, expires: `${ANSWER_SECONDS_MAX}s` } : undefined;
        return { user, password, permissions: { publish, subscribe, allow_responses } };
      });
  const offer = (service: string, to: string, response_type = "singleton"): Configuration => {
    return { service, accounts: [to], response_type, response_threshold: `${ANSWER_SECONDS_MAX}s` };
  };
  const use = (subject: string, account: string): Configuration => ({ service: { account, subject } });
  const { matchmakers, limited, hosts, joining } = CLIENT_ACCOUNTS;
  const [fromHosts, toHosts] = [subjects.fromAnyHost(">"), subjects.toAnyHost(">")];
  const privateInboxes = `${PRIVATE_INBOXES}.>`;

  return {
    accounts: {
      [SERVERS]: {
        jetstream: "enabled",
        users: [{ user: NATS_USERS.server, password: keys.serverPassword }],
        exports: [
          offer(ALLOCATE, matchmakers),
          offer(MATCHES, matchmakers),
          offer(fromHosts, hosts),
          offer(subjects.join, joining),
        ],
        imports: [
          use(toHosts, hosts),
          { stream: { account: limited, subject: ALLOCATE }, prefix: LIMITED_CLIENTS },
          { stream: { account: limited, subject: MATCHES }, prefix: LIMITED_CLIENTS },
          use(privateInboxes, limited),
        ],
      },
      [limited]: {
        users: usersOf(limited),
        exports: [
          { stream: ALLOCATE, accounts: [SERVERS] },
          { stream: MATCHES, accounts: [SERVERS] },
          offer(privateInboxes, SERVERS),
        ],
      },
      [matchmakers]: { users: usersOf(matchmakers), imports: [use(ALLOCATE, SERVERS), use(MATCHES, SERVERS)] },
      [hosts]: {
        users: usersOf(hosts),
        exports: [offer(toHosts, SERVERS, "stream")],
        imports: [use(fromHosts, SERVERS)],
      },
      [joining]: { imports: [use(subjects.join, SERVERS)] },
      [SYSTEM]: { users: [{ user: NATS_USERS.system, password: keys.systemPassword }] },
    },
    system_account: SYSTEM,
    authorization: {
      timeout: 5,
      auth_callout: {
        issuer: issuerPublicKey(keys.issuerSeed),
        account: SERVERS,
        auth_users: [NATS_USERS.server, NATS_USERS.system, ...fixedUsers.map(({ user }) => user)],
      },
    },
  };
}
