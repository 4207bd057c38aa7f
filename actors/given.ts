/**
 * Fits a plain function of the context and one kind of event into a chart's guard or action. The chart's transitions
 * see to it that only that kind of event arrives.
 */
export function given<Data, Event, Result>(
  handle: (data: Data, event: Event) => Result,
): (args: { context: Data; event: unknown }) => Result {
  return ({ context, event }) => handle(context, event as Event);
}
