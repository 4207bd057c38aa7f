/** "1 server", "2 servers". */
export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

/** Begins the line that follows an ended server's output, and says how it ended. */
export const LOG_ENDING_PREFIX = "[stadion] ";
