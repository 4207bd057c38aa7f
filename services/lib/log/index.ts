import { pino, type Logger } from "pino";
import { prettyFactory } from "pino-pretty";

export type { Logger };

export interface LogOptions {
  /** For a person at a terminal. Otherwise one JSON object a line. */
  readable?: boolean;
  level?: string;
}

/** Logs go to standard error, which leaves standard output to a command's result. */
export function createLogger(name: string, { readable = false, level = "info" }: LogOptions = {}): Logger {
  if (!readable) return pino({ name, level }, process.stderr);
  const format = prettyFactory({ singleLine: true, ignore: "pid,hostname", translateTime: "SYS:HH:MM:ss" });
  // Not pino-pretty's own stream, which gives up for good after one failed write, as on a full disk.
  return pino({ name, level }, { write: (line) => void process.stderr.write(format(line)) });
}

export const silentLogger: Logger = pino({ level: "silent" });
