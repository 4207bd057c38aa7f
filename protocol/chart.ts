export interface ChartTransition {
  /** Absent for a transition that is taken as soon as its guard holds. */
  event?: string;
  /** The id of a state. Absent when the actor stays where it is. */
  target?: string;
  guard?: string;
  actions: string[];
}

export interface ChartState {
  /** The names from the root down, joined by dots. Empty for the root. */
  id: string;
  /** What a record's `state` holds, if this is an innermost state. For the root, the chart's name. */
  name: string;
  type: "atomic" | "compound" | "parallel" | "final" | "history";
  description?: string;
  /** The id of the child that is entered first. */
  initial?: string;
  entry: string[];
  exit: string[];
  /** For one event, in the order in which their guards are tried. They apply in every state inside this one too. */
  transitions: ChartTransition[];
  states: ChartState[];
}

/** A state and all the states inside it, parents first. */
export function statesOf(state: ChartState): ChartState[] {
  return [state, ...state.states.flatMap(statesOf)];
}
