/** Mutated JSON through the bounded parser, the OTLP/JSON converter, the document splitter and the forms of `scan`. */
import assert from "node:assert/strict";
import { DEFAULT_LIMITS } from "../../core/base/limits.ts";
import { toOtlpJson } from "../../core/otlp/to-json.ts";
import { jsonDocuments } from "../../core/text/json-documents.ts";
import { parseJson } from "../../core/text/json.ts";
import { requestsInJson } from "../../tasks/scan/json-forms.ts";
import { mutate, pick } from "./random.ts";
import { checkAccepted, RECORDINGS, unlessRefused } from "./wire.ts";

const tags = [
  { key: "gen_ai.output.messages", type: "string", value: "[]" },
  { key: "n", type: "int64", value: 1 },
];
const span = {
  traceID: "a",
  spanID: "b",
  processID: "p",
  startTime: 1790000000123456,
  duration: 5,
  tags,
  logs: [{ timestamp: 1, fields: tags }],
};
const JAEGER = JSON.stringify({ data: [{ processes: { p: { serviceName: "s", tags } }, spans: [span] }] });
const SEEDS = RECORDINGS.filter(({ bytes }) => bytes.length < 4000).map(toOtlpJson);
const VALUES = [
  "null",
  "{}",
  "[]",
  "[null]",
  "true",
  '""',
  '"x"',
  "-1",
  "1.5",
  "1e999",
  "12345678901234567890",
  '"\\ud800"',
  '{"__proto__":1}',
];
const TOKENS = [...VALUES, '"', "\\", "{", "}", "[", "]", ",", ":", "\n", '"a":1,"a":2,', "\uFEFF"].map((text) =>
  Buffer.from(text),
);

/** Replaces one value, which leaves the JSON well formed. */
function withOtherValue(random: () => number, json: string): string {
  const match = pick(random, [...json.matchAll(/(?<=[^\\]":)(?:"(?:[^"\\]|\\.)*"|\d+)/g)]);
  return json.slice(0, match.index) + pick(random, VALUES) + json.slice(match.index + match[0].length);
}

function engineParses(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

export async function fuzzOnce(random: () => number): Promise<void> {
  const seed = withOtherValue(random, random() < 0.2 ? JAEGER : pick(random, SEEDS));
  const bytes = random() < 0.3 ? Buffer.from(seed) : mutate(random, Buffer.from(seed), TOKENS);
  const text = bytes.toString();
  for (const quoteLongIntegers of [false, true]) {
    const { fault } = parseJson(text, { depth: 1000, values: 1e6, quoteLongIntegers });
    assert.equal(fault !== "syntax", engineParses(text), "the parser and the engine disagree");
  }

  const split = Math.floor(random() * bytes.length);
  const chunks = [
    Buffer.from("{}\n"),
    bytes.subarray(0, split),
    bytes.subarray(split),
    Buffer.from(`\n${JAEGER}\n${JAEGER}`),
  ];
  const documents: string[] = [];
  for await (const document of jsonDocuments(chunks, 1e6))
    if ("bytes" in document) documents.push(document.bytes.toString());
  assert.equal(documents.at(-1), JAEGER, "damage swallowed a later line");
  for (const document of documents.slice(1, -2)) {
    for (const request of unlessRefused(() => requestsInJson(document, DEFAULT_LIMITS)) ?? []) checkAccepted(request);
  }
}
