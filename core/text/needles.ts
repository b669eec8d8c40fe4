/** Shorter strings are ordinary words as often as secrets, so they are not looked for. */
const SHORTEST = 16;

/** Replaces any of many strings in one pass, however many they are. */
export class Needles {
  readonly #needles: Set<string>;
  /** By a hash of a needle's start, the lengths to try, longest first. */
  readonly #lengths = new Map<number, number[]>();

  constructor(needles: readonly string[]) {
    this.#needles = new Set(needles.filter((needle) => needle.length >= SHORTEST));
    for (const needle of [...this.#needles].sort((a, b) => b.length - a.length)) {
      const lengths = this.#lengths.get(startHash(needle, 0)) ?? [];
      if (lengths.at(-1) !== needle.length) lengths.push(needle.length);
      this.#lengths.set(startHash(needle, 0), lengths);
    }
  }

  replace(text: string, replacement: (needle: string) => string): string {
    if (this.#needles.size === 0) return text;
    let replaced = "";
    let copiedTo = 0;
    for (let index = 0; index + SHORTEST <= text.length; index++) {
      const lengths = this.#lengths.get(startHash(text, index));
      const found = lengths?.map((length) => text.slice(index, index + length)).find((part) => this.#needles.has(part));
      if (found === undefined) continue;
      replaced += text.slice(copiedTo, index) + replacement(found);
      copiedTo = index + found.length;
      index = copiedTo - 1;
    }
    return replaced + text.slice(copiedTo);
  }
}

function startHash(text: string, start: number): number {
  let hash = 0;
  for (let index = start; index < start + SHORTEST; index += 3)
    hash = (hash * 31 + text.charCodeAt(index)) & 0x1fffffff;
  return hash;
}
