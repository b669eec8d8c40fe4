import { expect, test } from "vitest";
import {
  dialectCases,
  observe,
  readerWith,
  recordFrom,
  requestFrom,
  stripped,
  summarize,
} from "../../test/support/genai-records.ts";
import { toOtlpJson } from "../otlp/to-json.ts";

test.each(dialectCases())("$name", (example) => {
  const reader = readerWith(example.options);
  const request = requestFrom(example);
  const seen = observe(request, reader);
  expect(seen.map(summarize).filter((line) => line !== "turn !content_not_captured")).toEqual(example.gives);
  expect(example.context && seen[0].context()).toEqual(example.context);
  expect(reader.captureHint(recordFrom(example)) ?? "").toContain(example.hint ?? "");

  const outputs = observe(request, readerWith({ ...example.options, kinds: new Set(["output"]) }));
  expect(outputs.map(summarize)).toEqual(seen.filter(({ kind }) => kind === "output").map(summarize));
  expect(toOtlpJson(stripped(request, reader))).not.toContain("~");
});
