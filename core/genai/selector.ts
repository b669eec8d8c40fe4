import { matchesGlob } from "../text/glob.ts";

const LONGEST_CACHED = 256;
const MOST_CACHED = 8192;

/** For a name, the lists of patterns that it matches, one bit each. The same few names come with every record. */
export class Selector {
  readonly #lists: readonly (readonly string[])[];
  readonly #cache = new Map<string, number>();

  constructor(lists: readonly (readonly string[])[]) {
    this.#lists = lists;
  }

  select(name: string): number {
    const cached = this.#cache.get(name);
    if (cached !== undefined) return cached;
    let selected = 0;
    for (const [index, patterns] of this.#lists.entries()) {
      if (patterns.some((pattern) => matchesGlob(pattern, name))) selected |= 1 << index;
    }
    if (this.#cache.size >= MOST_CACHED) this.#cache.clear();
    if (name.length <= LONGEST_CACHED) this.#cache.set(name, selected);
    return selected;
  }
}
