import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { assertSameAsAlone, randomRules, randomText } from "../../test/fuzz/pattern.ts";
import { Matcher } from "./matcher.ts";
import { requiredPieces } from "./pattern.ts";
import { portableEngine, regexEngine } from "./regex-engine.ts";
import { Text } from "./text.ts";

/** A source of numbers in [0, 1) for the grammar that the fuzzer shares. */
const randomness = fc.infiniteStream(fc.noBias(fc.nat(0xffff))).map((numbers) => () => numbers.next().value / 0x10000);

function matcherOf(engine, patterns) {
  const matcher = new Matcher(engine);
  patterns.forEach((source, index) => matcher.add({ id: `r${index}`, kind: "regex", source }));
  return matcher;
}

describe.each([regexEngine(), portableEngine()])("with $name", (engine) => {
  test("gives what each rule gives alone on the folded text", () => {
    const agrees = fc.property(randomness, fc.constantFrom(1, 3, 1000), (random, limit) => {
      const texts = Array.from({ length: 6 }, () => randomText(random));
      assertSameAsAlone(engine, randomRules(random), texts, limit);
    });
    expect(
      fc.defaultReportMessage(fc.check(agrees, { seed: 1, numRuns: 300, includeErrorInReport: true })),
    ).toBeUndefined();
  });

  test.each([
    ["x*", "", "0-0"],
    ["\\B", "aяb", ""],
    ["\\Aa[[:digit:]]\\z", "A1", "0-2"],
    ["a.b", "a\rb", "0-3"],
    ["a\\sb", "a\vb", ""],
    ["\\Qa/b\\u\\E", "a/b\\u", "0-5"],
    ["a{\\Q2\\E}", "aa a{2}", "3-7"],
    ["a+\\Q\\E?", "aa", "0-2 2-2"],
    ["xa(?s)*b", "xb", "0-2"],
    ["a.{04}", "ab{04}", "0-6"],
    ["[(?<]", "p<", "1-2"],
    ["[!-[:alpha:]]", "a]", "0-2"],
    ["(q)\u0301", "q\u0301", "0-2"],
    ["‼\ufe0f?", "a‼", "1-3"],
    ["e\u0301+", "ÉÉ", "0-2"],
    ["ｶﾞ", "ガ", "0-1"],
    ["(?:x.*(?s)y|q.z)", "q\nz", "0-3"],
    ["id(?:-\\d{20}|=){2}!", `id-${"7".repeat(20)}=!`, "0-25"],
  ])("%j on %j matches at %j", (pattern, text, spans) => {
    const found = matcherOf(engine, [pattern]).match(new Text(text), 10)?.first ?? [];
    expect(found.map(({ start, end }) => `${start}-${end}`).join(" ")).toBe(spans);
  });

  test.each(["\\u00e9", "[\\cA]", "\\C", "\\p{Script=Greek}", "\\p{Letter}", "\\y"])("refuses %j", (pattern) => {
    expect(() => matcherOf(engine, [pattern])).toThrow(/invalid/);
  });

  test("a pack that fills several sets finds rules in each", () => {
    const matcher = matcherOf(
      engine,
      Array.from({ length: 3000 }, (_, index) => `w${index}x.{0,40}end`),
    );
    expect(matcher.match(new Text("w0x w1500x w2999x end"), 10)?.ruleIds).toEqual(["r0", "r1500", "r2999"]);
  });
});

test("rules that match everywhere stop searching at the limit", () => {
  const engine = regexEngine();
  let searches = 0;
  const compile = (pattern) => {
    const find = engine.compile(pattern);
    return (text, from) => (searches++, find(text, from));
  };
  const matcher = matcherOf({ ...engine, compile }, Array(200).fill("z"));
  expect(matcher.match(new Text("z".repeat(100_000)), 1000)?.ruleIds).toHaveLength(200);
  expect(searches).toBeLessThan(20_000);
});

test.each([
  ["pay.{0,40}now|free", [["pay", "now"], ["free"]]],
  ["pay\\s+now", [["pay\\s+now"]]],
  ["key\\w{40}!", [["key\\w{8}", "!"]]],
  ["a(?:b.*c|d)e", [["a(?:b|d)", "e"]]],
])("%s enters a set without its gaps and long repeats", (pattern, pieces) => {
  expect(requiredPieces(pattern, (atom) => atom === ".")).toEqual(pieces);
});
