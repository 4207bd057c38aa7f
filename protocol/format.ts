/** Raise it, with a migration and a fixture, whenever an older release would misread a batch. */
export const FORMAT_VERSION = 2;
