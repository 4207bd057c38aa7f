import { SortedMap } from "../../../actors/sorted-map.js";

interface Appointment {
  key: string;
  at: number;
}

/** At most one time for each key, earliest first. */
export class Timetable {
  private readonly byKey = new Map<string, Appointment>();
  private readonly byTime = new SortedMap<Appointment, undefined>(
    undefined,
    (left, right) => left.at - right.at || (left.key < right.key ? -1 : left.key > right.key ? 1 : 0),
  );

  get next(): number {
    return this.byTime.minKey()?.at ?? Infinity;
  }

  timeOf(key: string): number | undefined {
    return this.byKey.get(key)?.at;
  }

  set(key: string, at: number | undefined): void {
    const before = this.byKey.get(key);
    if (before?.at === at) return;
    if (before) this.byTime.delete(before);
    if (at === undefined) return void this.byKey.delete(key);
    const appointment = { key, at };
    this.byKey.set(key, appointment);
    this.byTime.set(appointment, undefined);
  }

  takeDue(now: number): string | undefined {
    const first = this.byTime.minKey();
    if (!first || first.at > now) return undefined;
    this.set(first.key, undefined);
    return first.key;
  }
}
