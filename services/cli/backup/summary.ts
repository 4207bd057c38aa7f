import { counted } from "../../../protocol/words.js";
import type { Backup } from "../../lib/backup/index.js";

export function summaryOf({ records, takenAt }: Backup): string {
  const countOf = (kind: string): number => records.filter((record) => record.kind === kind).length;
  const contents = `${counted(countOf("Fleet"), "fleet")}, ${counted(countOf("GameServer"), "server")}`;
  return `${counted(records.length, "record")} (${contents}) as of ${new Date(takenAt).toISOString()}`;
}
