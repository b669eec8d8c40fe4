/** A map that keeps at least the last `capacity` entries and at most twice as many. */
export class RecentMap<V> {
  readonly #capacity: number;
  #newer = new Map<string, V>();
  #older = new Map<string, V>();

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get(key: string): V | undefined {
    return this.#newer.get(key) ?? this.#older.get(key);
  }

  set(key: string, value: V): void {
    if (this.#newer.size >= this.#capacity) [this.#older, this.#newer] = [this.#newer, new Map<string, V>()];
    this.#newer.set(key, value);
  }
}
