import type { DefaultedGameServerSpec } from "../../../../protocol/resources/index.js";

const SPECS_MAX = 256;
/** Of the specs together, as JSON. */
const LENGTH_MAX = 4 * 1024 * 1024;

/** Every batch of starts brings its own copy of its set's spec. Sharing equal ones saves most of a server's memory. */
export class SpecCache {
  private readonly specs = new Map<string, DefaultedGameServerSpec>();
  private length = 0;
  private last: { given: DefaultedGameServerSpec; shared: DefaultedGameServerSpec } | undefined;

  share(spec: DefaultedGameServerSpec): DefaultedGameServerSpec {
    if (this.last?.given !== spec) this.last = { given: spec, shared: this.find(spec) };
    return this.last.shared;
  }

  private find(spec: DefaultedGameServerSpec): DefaultedGameServerSpec {
    const key = JSON.stringify(spec);
    const known = this.specs.get(key);
    if (known) return known;
    if (this.specs.size >= SPECS_MAX || this.length + key.length > LENGTH_MAX) {
      this.specs.clear();
      this.length = 0;
    }
    this.length += key.length;
    this.specs.set(key, spec);
    return spec;
  }
}
