import type { IncomingMessage, ServerResponse } from "node:http";
import { TLSSocket } from "node:tls";
import type { Identity } from "../access.js";
import type { GatewayContext } from "../context.js";
import { ApiError } from "../http/status.js";
import { NOT_SIGNED_IN, SAME_PAGE_HEADER } from "../../../protocol/console.js";

/** Cookies ignore ports, so two clusters on one machine would otherwise sign each other out. */
function cookieName({ headers: { host = "" } }: IncomingMessage): string {
  return `stadion-${/:(\d+)$/.exec(host)?.[1] ?? "443"}`;
}

/** The cookie holds the token itself: gateways keep no state, and revoking the credential ends the session. */
function setCookie(response: ServerResponse, token: string): void {
  const parts = [`${cookieName(response.req)}=${Buffer.from(token).toString("base64url")}`, "Path=/", "HttpOnly"];
  parts.push("SameSite=Strict");
  if (response.req.socket instanceof TLSSocket) parts.push("Secure");
  if (token === "") parts.push("Max-Age=0");
  response.setHeader("Set-Cookie", parts.join("; "));
}

function tokenInCookie(request: IncomingMessage): string | undefined {
  const start = `${cookieName(request)}=`;
  const cookie = request.headers.cookie?.split(/; */).find((each) => each.startsWith(start));
  return cookie && Buffer.from(cookie.slice(start.length), "base64url").toString();
}

function mustRead(identity: Identity): Identity {
  if (["admin", "deployer", "viewer"].includes(identity.role)) return { ...identity, isOnPage: true };
  const message = `the credential "${identity.name}" has the role ${identity.role}: use an admin's, a deployer's or a viewer's`;
  throw new ApiError(403, "Forbidden", message);
}

/** Throws an `ApiError`, 401 or 403. */
export async function identityOf(context: GatewayContext, request: IncomingMessage): Promise<Identity> {
  if (request.headers.authorization !== undefined) return mustRead(await context.authenticate(request));
  const token = tokenInCookie(request);
  if (!token) throw new ApiError(401, "Unauthorized", NOT_SIGNED_IN);
  return mustRead(await context.authenticateToken(token));
}

export async function signIn(context: GatewayContext, response: ServerResponse, token: string): Promise<Identity> {
  const identity = mustRead(await context.authenticateToken(token));
  setCookie(response, token);
  return identity;
}

export function signOut(response: ServerResponse): void {
  setCookie(response, "");
}

/** SameSite does not tell ports apart, and a game may serve pages on this very host. */
export function refuseOtherPages({ method, headers }: IncomingMessage): void {
  if (method === "GET") return;
  if (headers[SAME_PAGE_HEADER] !== undefined && (headers["sec-fetch-site"] ?? "same-origin") === "same-origin") return;
  throw new ApiError(403, "Forbidden", "only the console's own page may send this: use the API instead");
}

/** A download is a GET, but it leaves an audit entry in the name of whoever is signed in. */
export function refuseOtherLinks({ headers }: IncomingMessage): void {
  if (headers["sec-fetch-site"] !== "same-site" && headers["sec-fetch-site"] !== "cross-site") return;
  throw new ApiError(403, "Forbidden", "only the console's own page may start a download: open the match there");
}
