import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { outputRules } from "../../processors/output_rules/index.ts";
import { mistakeOf } from "../../test/support/config-files.ts";
import { rulePack } from "../../test/support/deployment.ts";
import { parsePolicy } from "./policy.ts";

const PACK = rulePack({ secret: "SECRET" });
const PRETTY = JSON.stringify(PACK, null, 2);
const parse = (text: string | Buffer) => parsePolicy(outputRules.detector, Buffer.from(text), "rules.json");

test.each([
  ["on one line", JSON.stringify(PACK)],
  ["with tabs and blank lines", `\n${JSON.stringify(PACK, null, "\t")}\n\n`],
  ["with CRLF and a byte order mark", `\ufeff${PRETTY.replaceAll("\n", "\r\n")}`],
])("a policy %s loads, and its digest is that of the exact bytes", (_, text) => {
  expect(parse(text).identity).toEqual({ version: "test-1", sha256: hash("sha256", text) });
});

test.each([
  [PRETTY.replace('"pattern"', '"patern"'), ':9: regex_rules.0: unknown key "patern"; did you mean "pattern"?'],
  [PRETTY.replace("256", "true"), ":4: maximum_pattern_length: must be a whole number"],
  [PRETTY.replace(".v1", ".v9"), ':2: schema_version: expected "aidefend.output_rules.v1"'],
  [PRETTY.replace('"SECRET"', '"(SECRET"'), ':7: regex_rules.0: rule "secret"'],
  [PRETTY.replace('"SECRET"', '"SECRET",'), ":10:5: not valid JSON"],
  [
    PRETTY.replace('"SECRET"', String.raw`"\d+"`),
    String.raw`:9:18: not valid JSON: a backslash must be doubled, as in "\\d"`,
  ],
  [PRETTY.replace("[],", "[], // none"), ":5:24: not valid JSON: comments are not allowed"],
  [PRETTY.replace("literal_rules", "regex_rules"), ':6:3: the key "regex_rules" is repeated'],
  ["[]", ":1: expected a map, found a list"],
  [Buffer.from(`\ufeff${PRETTY}`, "utf16le"), ": is not UTF-8 text (UTF-16"],
])("a mistake in a policy is located: %#", (text, expected) => {
  expect(mistakeOf(() => parse(text))).toContain(`rules.json${expected}`);
});
