import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { jsonLines, ROOT, scratch, spanwatch } from "../../test/support/cli.ts";

const casesIn = (name) => join(ROOT, "fixtures/output-rules", name);

const packOf = (patterns, rest = {}) => ({
  schema_version: "aidefend.output_rules.v1",
  policy_version: "test",
  maximum_pattern_length: 64,
  literal_rules: [],
  regex_rules: patterns.map((pattern, index) => ({ rule_id: `r${index}`, pattern })),
  ...rest,
});

/** Replays one case, with its pack in a file beside it. */
function replay(pack, text, expected, ...options) {
  const cwd = scratch();
  const replayCase = { id: "case", detector: "output_rules", policy: "pack.json", input: { text }, expected };
  writeFileSync(join(cwd, "pack.json"), JSON.stringify(pack, undefined, 2));
  writeFileSync(join(cwd, "cases.jsonl"), JSON.stringify(replayCase));
  return spanwatch(["replay", "cases.jsonl", ...options], { cwd });
}

async function resultOf(pack, text) {
  return JSON.parse((await replay(pack, text, undefined, "--json")).stdout).result;
}

test.each(["conformance.jsonl", "starter.jsonl"])("every case of %s passes", async (name) => {
  const count = jsonLines(readFileSync(casesIn(name), "utf8")).length;
  const run = await spanwatch(["replay", casesIn(name)]);
  expect(run).toMatchObject({ code: 0, stdout: `${count} passed, 0 failed\n` });
});

test("every starter rule has a positive and a look-alike", () => {
  const cases = jsonLines(readFileSync(casesIn("starter.jsonl"), "utf8"));
  const pack = JSON.parse(readFileSync(join(ROOT, "policies/output-rules.json"), "utf8"));
  for (const { rule_id } of [...pack.literal_rules, ...pack.regex_rules]) {
    const expectations = cases.filter(({ id, note }) => id.startsWith(`${rule_id}/`) && note).map((c) => c.expected);
    expect(expectations, rule_id).toContainEqual({ status: "FINDING", rule_ids: [rule_id] });
    expect(expectations, rule_id).toContainEqual({ status: "NO_FINDING" });
  }
});

test("a wrong expectation exits 1 and shows the difference", async () => {
  const { code, stdout } = await replay(packOf(["cat"]), "a cat", { status: "NO_FINDING" });
  expect(code).toBe(1);
  expect(stdout).toBe('FAILED case\n  status: expected "NO_FINDING", got "FINDING"\n0 passed, 1 failed\n');
});

test("--json prints results alone, with none of the text", async () => {
  const { code, stdout } = await replay(packOf(["zebra"]), "a zebra", { status: "FINDING" }, "--json");
  const matches = [{ rule_id: "r0", kind: "regex", start: 2, end: 7 }];
  expect(code).toBe(0);
  expect(jsonLines(stdout)).toMatchObject([{ id: "case", result: { status: "FINDING", rule_ids: ["r0"], matches } }]);
  expect(stdout).not.toContain("zebra");
});

test("a file that holds no cases exits 3", async () => {
  const { code, stderr } = await spanwatch(["replay", join(ROOT, "policies/output-rules.json")]);
  expect(code).toBe(3);
  expect(stderr).toContain("output-rules.json:");
});

test.each([
  ["an upper-case pattern", "TICKET-[A-Z]{3}", "see Ticket-abc", 4, 14],
  ["a pattern that turns case back on", "(?-i)TICKET", "TICKET", 0, 6],
  ["a pattern that folding lengthens", "straße", "ß STRASSE", 3, 10],
  ["full-width text", "key", "😀 ＫＥＹ", 2, 5],
])("%s matches", async (_, pattern, text, start, end) => {
  expect((await resultOf(packOf([pattern]), text)).matches).toMatchObject([{ start, end }]);
});

test("matches stop at the limit, and rules beyond it are still named", async () => {
  const pack = packOf(["a", "z"]);
  const [full, cut] = await Promise.all([resultOf(pack, "a".repeat(1000)), resultOf(pack, `${"a".repeat(1000)}z`)]);
  expect(full.matches).toHaveLength(1000);
  expect(full.matches_truncated).toBeUndefined();
  expect(cut).toMatchObject({ matches: full.matches, matches_truncated: true, rule_ids: ["r0", "r1"] });
});

test.each([
  ["lookahead", packOf(["fine", "a(?=b)"]), /pack\.json:11\b.*rule "r1".*no lookaround/],
  ["a backreference", packOf(["(a)\\1"]), /pack\.json:7\b.*rule "r0"/],
  ["a JavaScript escape", packOf(["\\u00e9"]), /pack\.json:7\b.*rule "r0".*invalid escape/],
  ["too long a pattern", packOf(["a".repeat(65)]), /pack\.json:7\b.*rule "r0".*maximum_pattern_length, 64/],
  [
    "a repeated id",
    packOf(["a"], { literal_rules: [{ rule_id: "r0", value: "b" }] }),
    /pack\.json:12\b.*rule "r0".*another rule has this id/,
  ],
])("a pack with %s is refused, by rule and line", async (_, pack, message) => {
  expect(await resultOf(pack, "text")).toMatchObject({
    status: "ERROR",
    reason_code: "invalid_policy",
    error: expect.stringMatching(message),
  });
});
