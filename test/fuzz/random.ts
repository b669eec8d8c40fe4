/** A small seeded generator (a linear congruential one), so that a failing run can be repeated. */
export function seeded(seed: number): () => number {
  let state = Math.imul(seed, 0x9e3779b1) >>> 0;
  return () => (state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
}

export function pick<T>(random: () => number, items: readonly T[]): T {
  return items[Math.floor(random() * items.length)]!;
}

/** A copy with a few bytes changed, cut, repeated or replaced by one of `tokens`. */
export function mutate(random: () => number, seed: Buffer, tokens: readonly Buffer[]): Buffer {
  const below = (limit: number) => Math.floor(random() * limit);
  let bytes = Buffer.from(seed);
  for (let count = 1 + below(3); count > 0; count--) {
    const at = below(bytes.length);
    const end = at + below(pick(random, [2, 8, 200]));
    const [head, middle, tail] = [bytes.subarray(0, at), bytes.subarray(at, end), bytes.subarray(end)];
    const token = pick(random, tokens);
    const kind = below(10);
    if (kind < 2) bytes[at] = below(256);
    else if (kind < 4) bytes[at]! ^= 1 << below(8);
    else if (kind < 6) token.copy(bytes, at);
    else bytes = Buffer.concat([[head, token, tail], [head, tail], [head, middle, middle, tail], [head]][kind - 6]!);
  }
  return bytes;
}
