/** A replica that is only slow is behind by a different number each time. */
const SIGHTINGS_NEEDED = 6;

/**
 * Finds a replica that lost its end while its node was stopped. NATS calls it current, and it numbers every later
 * message wrongly, so it stays behind the others by a fixed amount.
 */
export class OddReplica {
  /** Of its node. */
  name: string | undefined;
  private suspect: { name: string; deficit: number; sightings: number } | undefined;

  /** Takes the last sequence of each node that answered one question. */
  note(lastSequences: Map<string, number>): void {
    const newest = Math.max(...lastSequences.values());
    const behind = [...lastSequences].filter(([, sequence]) => sequence < newest);
    if (lastSequences.size > 1 && lastSequences.get(this.name ?? "") === newest) this.name = undefined;
    if (behind.length === 0) this.suspect = undefined;
    const [only] = behind;
    // Without two others that agree, as among writes, nothing can be told.
    if (!only || behind.length > 1 || lastSequences.size < 3) return;
    const [name, deficit] = [only[0], newest - only[1]];
    const { suspect } = this;
    const sightings = suspect?.name === name && suspect.deficit === deficit ? suspect.sightings + 1 : 1;
    this.suspect = { name, deficit, sightings };
    if (sightings >= SIGHTINGS_NEEDED) this.name = name;
  }
}
