import { oneLine } from "./terminal.js";

/** Lines up cells as kubectl does. It remembers its widths, so that the later rows of a watch stay in line. */
export class Columns {
  private readonly widths: number[] = [];

  constructor(private readonly gap = 3) {}

  format(rows: readonly (readonly string[])[]): string {
    const cleaned = rows.map((row) => row.map(oneLine));
    for (const row of cleaned) {
      row.forEach((cell, column) => (this.widths[column] = Math.max(this.widths[column] ?? 0, cell.length)));
    }
    const pad = (cell: string, column: number): string => cell.padEnd((this.widths[column] ?? 0) + this.gap);
    return cleaned.map((row) => row.map(pad).join("").trimEnd()).join("\n");
  }
}

export function formatTable(rows: readonly (readonly string[])[], gap?: number): string {
  return new Columns(gap).format(rows);
}

export function indent(text: string): string {
  return text.replace(/^(?=.)/gm, "  ");
}
