import type { Cause } from "../../protocol/explanation.js";
import { counted, WAITING_FOR_BUILD } from "../../protocol/words.js";
import { ageOf, sentence, type Facts } from "./facts.js";
import type { RecordOf } from "../../protocol/records/index.js";

type Server = RecordOf<"GameServer">;

export const waitsForBuild = ({ data }: Server): boolean => data.hostNote?.startsWith(WAITING_FOR_BUILD) ?? false;

/** A host writes the problem and then, after the last ": ", its remedy if there is one. */
export function splitRemedy(text: string): { problem: string; nextStep?: string } {
  const [, problem = text, remedy] = /^(.*): ([^()]*)$/s.exec(text) ?? [];
  return { problem, nextStep: remedy && sentence(remedy) };
}

/** For those that `waitsForBuild`, the oldest first. */
export function explainBuildWait(servers: Server[], facts: Facts): Cause[] {
  const [oldest] = servers;
  if (!oldest) return [];
  const { host, since, hostNote = "" } = oldest.data;
  const { problem, nextStep } = splitRemedy(hostNote.slice(WAITING_FOR_BUILD.length));
  const subject = counted(servers.length, "server waits for its", "servers wait for their");
  const message = `${subject} build. ${oldest.name} has waited ${ageOf(since, facts)} on ${host}: ${problem}.`;
  return [{ code: "BuildWaiting", message, nextStep }];
}
