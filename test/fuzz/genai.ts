/** Damages known records at random, and holds the readers to what they promise for any input. */
import assert from "node:assert/strict";
import type { Observation } from "../../core/genai/observation.ts";
import { parseLoose } from "../../core/genai/payload/loose-json.ts";
import { Reading } from "../../core/otlp/value.ts";
import { type CarrierView, recordsOf } from "../../core/otlp/view.ts";
import { isObject, parseJson } from "../../core/text/json.ts";
import {
  dialectCases,
  observe,
  type PlainRecord,
  readerWith,
  recordings,
  requestFrom,
  stripped,
} from "../support/genai-records.ts";
import { pick } from "./random.ts";

type Random = () => number;

const BOUNDS = { depth: 64, values: 100_000 };
const SPLINTERS = [
  ..."\"'\\{}[](),:=<> \n".split(""),
  "\\u",
  "\\ud83d",
  "\\x",
  "null",
  "None",
  "A(",
  '"role":"user",',
  '"__proto__":',
  "\uFFFD",
];
const ODD_VALUES: unknown[] = [
  null,
  "",
  0,
  -1.5,
  true,
  [],
  {},
  [[]],
  [null],
  "{}",
  "[",
  '"',
  "constructor",
  Buffer.from([0xff, 0x7b]),
];
const reader = readerWith({ mappings: [{ output: ["app.reply*"], tool_name: "app.tool" }] });

const pairsOf = ({ attributes }: CarrierView): Record<string, unknown> => attributes.toMap();
const WRITTEN = dialectCases();
const SEEDS: PlainRecord[] = [
  ...WRITTEN,
  ...[...recordings("wire"), ...recordings("approvals")]
    .flatMap(({ requests }) => requests.flatMap((request) => [...recordsOf(request)]))
    .map((record) => ({
      [record.kind]: record.name,
      attributes: pairsOf(record),
      body: record.body,
      events: Array.from(record.events(), (event) => ({ name: event.name, attributes: pairsOf(event) })),
    })),
];

export function fuzzOnce(random: Random): void {
  const seed = pick(random, random() < 0.5 ? WRITTEN : SEEDS);
  const attributes = Array.isArray(seed.attributes) ? seed.attributes : Object.entries(seed.attributes ?? {});
  const borrowed = random() < 0.3 ? Object.entries(pick(random, SEEDS).attributes ?? {}) : [];
  const pairs = [...attributes, ...borrowed].filter(() => random() > 0.05);
  const record: PlainRecord = {
    ...seed,
    attributes: pairs.map(([key, value]): [string, unknown] => [key, mutate(value, random)]),
    body: mutate(seed.body, random),
    events: seed.events?.map((event) => ({ ...event, attributes: mutateMembers(event.attributes ?? {}, random) })),
  };
  try {
    const request = requestFrom(record);
    const seen = observe(request, reader);
    checkObservations(seen);
    const left = observe(stripped(request, reader), reader);
    assert(
      left.every((one) => !("text" in one && one.text?.value)),
      "content is left after stripping",
    );
  } catch (cause) {
    throw new Error(`reading failed on ${JSON.stringify(record)}`, { cause });
  }
}

function checkObservations(seen: Observation[]): void {
  const digests = seen.flatMap((one) => (one.kind === "output" && one.text ? one.text.sha256 : []));
  assert.equal(new Set(digests).size, digests.length, "a text is repeated");
  const channels = seen.flatMap((one) => (one.kind === "output" ? one.channel : []));
  assert.deepEqual(channels, channels.toSorted(), "arguments stand before an answer");
  for (const one of seen) {
    for (const field of [...Object.values(one), ...Object.values(one.context())]) {
      const isLabel = typeof field === "string" && field !== (one as { arguments?: unknown }).arguments;
      assert(!isLabel || field.length <= 300, "a label is not bounded");
    }
    if (one.kind !== "output" && one.kind !== "user_turn") continue;
    assert(one.gap ?? one.text, "neither text nor gap");
    assert(one.gap ?? (one.text!.value.isWellFormed() && !one.text!.value.includes("\uFFFD")), "invalid text is clean");
  }
}

/** On whole JSON the tolerant parser must agree with the strict one, and it must notice any cut. */
function checkParser(text: string, random: Random): void {
  const loose = parseLoose(text, BOUNDS, new Reading());
  const strict = parseJson(text, BOUNDS);
  if (strict.fault) return;
  assert.deepEqual([loose.values, loose.damage], [[strict.value], undefined], text);
  if (typeof strict.value !== "object" || strict.value === null) return;
  const cut = text.slice(0, random() * text.trimEnd().length);
  assert.equal(parseLoose(cut, BOUNDS, new Reading()).damage, "cut", cut);
}

function mutate(value: unknown, random: Random): unknown {
  const roll = random();
  if (roll < 0.03) return pick(random, ODD_VALUES);
  if (roll < 0.05) return JSON.stringify(value);
  if (Array.isArray(value)) return value.flatMap((item) => (random() < 0.05 ? [item, item] : [mutate(item, random)]));
  if (isObject(value)) return mutateMembers(value, random);
  if (typeof value !== "string") return value;
  const parsed = parseJson(value, BOUNDS);
  if (!parsed.fault && roll < 0.5) return roll < 0.15 ? parsed.value : JSON.stringify(mutate(parsed.value, random));
  if (value.length < 24 && roll < 0.9) return value;
  const [from, to] = [random(), random()].map((share) => Math.floor(share * (value.length + 1)));
  const head = value.slice(0, from);
  const text = pick(random, [value, head, head + value.slice(to), head + pick(random, SPLINTERS) + value.slice(from)]);
  checkParser(text, random);
  return text;
}

function mutateMembers(object: object, random: Random): Record<string, unknown> {
  const kept = Object.entries(object).filter(() => random() > 0.05);
  return Object.fromEntries(kept.map(([key, value]) => [key, mutate(value, random)]));
}
