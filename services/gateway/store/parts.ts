/** Pieces of exactly this size, but for the last, which is never empty. */
export async function* inParts(content: AsyncIterable<Buffer>, partBytes: number): AsyncGenerator<Buffer> {
  let [part, filled] = [Buffer.allocUnsafe(partBytes), 0];
  for await (const chunk of content) {
    for (let taken = 0; taken < chunk.length;) {
      const copied = chunk.copy(part, filled, taken);
      [taken, filled] = [taken + copied, filled + copied];
      if (filled < partBytes) continue;
      yield part;
      [part, filled] = [Buffer.allocUnsafe(partBytes), 0];
    }
  }
  if (filled > 0) yield part.subarray(0, filled);
}
