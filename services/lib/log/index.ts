import { pino, type Logger } from "pino";
import pretty from "pino-pretty";

export type { Logger };

export interface LogOptions {
  /** For a person at a terminal. Otherwise one JSON object a line. */
  readable?: boolean;
  level?: string;
}

/** Logs go to standard error, which leaves standard output to a command's result. */
export function createLogger(name: string, { readable = false, level = "info" }: LogOptions = {}): Logger {
  if (!readable) return pino({ name, level }, process.stderr);
  const lines = pretty({
    destination: 2,
    sync: true,
    singleLine: true,
    ignore: "pid,hostname",
    translateTime: "SYS:HH:MM:ss",
  });
  return pino({ name, level }, lines);
}

export const silentLogger: Logger = pino({ level: "silent" });
