import type { DefaultedGameServerSpec } from "../../../protocol/resources/index.js";

const SPECS_MAX = 256;

/** Every start brings its own copy of its set's spec. Sharing equal ones saves most of a server's memory. */
export class SpecCache {
  private readonly specs = new Map<string, DefaultedGameServerSpec>();

  share(spec: DefaultedGameServerSpec): DefaultedGameServerSpec {
    const key = JSON.stringify(spec);
    const known = this.specs.get(key);
    if (known) return known;
    if (this.specs.size >= SPECS_MAX) this.specs.clear();
    this.specs.set(key, spec);
    return spec;
  }
}
