import library from "sorted-btree";

/** The library is CommonJS: Node gives its whole exports object as the default, and bundlers the class alone. */
export const SortedMap = library.default ?? (library as unknown as typeof library.default);
export type SortedMap<Key, Value> = InstanceType<typeof SortedMap<Key, Value>>;
