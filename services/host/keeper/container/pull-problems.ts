/** What to do about a pull that failed. An engine passes on no status of the registry's, so only its words can tell. */
import { parseImage } from "./registries.js";

export interface FailedPull {
  image: string;
  /** The engine's words. */
  problem: string;
  hadLogin: boolean;
}

const LOGIN_REFUSED = /unauthorized|denied|forbidden|authentication required|no basic auth|username|\b40[13] /i;

/** The first that matches applies. */
const REMEDIES: [words: RegExp, remedy: string, withLogin?: string][] = [
  [
    /too ?many ?requests|rate limit|\b429 /i,
    "the registry limits how often this host may pull: add a login to imagePullSecrets, or use a mirror",
    "the registry limits how often this login may pull: raise its limit, or use a mirror",
  ],
  [/no space left|quota exceeded/i, "the engine's disk is full: free some with `docker image prune --all`"],
  [
    /x509|certificate|HTTP response to HTTPS/i,
    "the engine does not trust the registry: give it the registry's certificate authority",
  ],
  [/no matching manifest|no image found in/i, "the image is not built for this host's processor: build it for that"],
  [
    /dial tcp|no such host|proxyconnect|timeout|timed out|deadline exceeded|no progress/i,
    "the engine cannot reach the registry: check its address, and this host's DNS, firewall and the engine's proxy",
  ],
  [
    /status:? 5\d\d|unavailable|\bEOF\b|connection reset|HTTP 206/i,
    "the registry failed or broke off: check that it is up",
  ],
  [
    LOGIN_REFUSED,
    "check the name, or add its login to imagePullSecrets",
    "check the name, and the logins in imagePullSecrets",
  ],
  [/manifest unknown|name unknown|not found|invalid reference|short-name|\b404 /i, "check its name and its tag"],
];

/** Engines quote the image's name, which may hold any word. */
function wordsOf({ image, problem }: FailedPull): string {
  const { repository } = parseImage(image);
  return problem
    .replace(/\S+:\/\/\S+/g, "")
    .replaceAll(` ${image}`, " ")
    .replaceAll(` ${repository}`, " ");
}

/** Of the tries with several logins, one that got past the login says most. */
export function explainPulls(tries: FailedPull[]): string {
  const pull = tries.reduce((best, each) => (LOGIN_REFUSED.test(wordsOf(best)) ? each : best));
  const [, remedy = "try `docker pull` on this host", withLogin = remedy] =
    REMEDIES.find(([words]) => words.test(wordsOf(pull))) ?? [];
  return `cannot pull ${pull.image} (${pull.problem}): ${pull.hadLogin ? withLogin : remedy}`;
}
