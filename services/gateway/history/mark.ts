import { badRequest } from "../http/status.js";
import type { Mark } from "./page.js";

/** A list's `continue`. It never expires. */
export function tokenOf(mark: Mark | undefined): string | undefined {
  return mark && Buffer.from(`${mark.place} ${mark.id}`).toString("base64url");
}

export function markOf(token: string | null, parameter = "continue"): Mark | undefined {
  if (!token) return undefined;
  const [, place, id] = /^(\d{1,16}(?:\.\d+)?) (.*)$/s.exec(Buffer.from(token, "base64url").toString()) ?? [];
  if (id === undefined) throw badRequest(`${parameter} is not a token from an earlier page: list again from the start`);
  return { place: Number(place), id };
}
