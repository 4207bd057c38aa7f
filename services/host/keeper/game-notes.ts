/** What a server's status says beside its state. `why` tells one note from the next by the "; " between them. */
export class GameNotes {
  private notes: string[] = [];

  constructor(private readonly changed: () => void) {}

  get text(): string {
    return this.notes.join("; ");
  }

  /** Without reporting them. */
  include(texts: string[]): void {
    this.notes = [...new Set([...this.notes, ...texts])];
  }

  /** It stays for the rest of the server's life. */
  add(text: string): void {
    if (this.notes.includes(text)) return;
    this.notes.push(text);
    this.changed();
  }

  /** Removes the notes that begin with one of `openings`, and puts `text`, which may quote a game, in their place. */
  replace(openings: string[], text?: string): void {
    const before = this.text;
    this.notes = this.notes.filter((note) => !openings.some((opening) => note.startsWith(opening)));
    if (text) this.notes.push(text.replaceAll("; ", ", "));
    if (this.text !== before) this.changed();
  }
}
