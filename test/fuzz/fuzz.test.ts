/** A short seeded run of each fuzzer. FUZZ_SECONDS makes it a long one from a new seed, and FUZZ_SEED repeats a failure. */
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { fuzzOnce as config } from "./config.ts";
import { fuzzOnce as framing } from "./framing.ts";
import { fuzzOnce as genai } from "./genai.ts";
import { fuzzOnce as json } from "./json.ts";
import { fuzzOnce as pattern } from "./pattern.ts";
import { seeded } from "./random.ts";
import { fuzzOnce as wire } from "./wire.ts";

const SECONDS = Number(process.env.FUZZ_SECONDS ?? 0);
const FIRST_SEED = Number(process.env.FUZZ_SEED ?? (SECONDS > 0 ? Math.floor(Math.random() * 2 ** 31) : 1));
const SHORT_ROUNDS = 200;

test.each(Object.entries({ wire, json, framing, genai, pattern, config }))(
  "fuzzing %s",
  { timeout: 60_000 + SECONDS * 1000 },
  async (name, fuzzOnce) => {
    const deadline = performance.now() + SECONDS * 1000;
    const failures = new Map<string, string>();
    let seed = FIRST_SEED;
    for (; seed < FIRST_SEED + SHORT_ROUNDS || (performance.now() < deadline && failures.size < 10); seed++) {
      try {
        await fuzzOnce(seeded(seed));
      } catch (error) {
        const { message, stack = "" } = error as Error;
        const place = /^ +at .*/m.exec(stack)?.[0] ?? "";
        if (!failures.has(place)) failures.set(place, `FUZZ_SEED=${seed} ${message.slice(0, 300)}${place}`);
      }
      if (seed % 100 === 0) await setImmediate();
    }
    if (SECONDS > 0) console.log(`${name}: ${seed - FIRST_SEED} rounds from seed ${FIRST_SEED}`);
    expect([...failures.values()]).toEqual([]);
  },
);
