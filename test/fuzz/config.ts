/** Mutated configs and policies: each loads, or gives a message for the user. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../../core/base/errors.ts";
import { parsePolicy } from "../../core/detect/policy.ts";
import { outputRules } from "../../processors/output_rules/index.ts";
import { readConfig } from "../../tasks/run.ts";
import { ROOT } from "../support/cli.ts";
import { rulePack } from "../support/deployment.ts";
import { mutate, pick } from "./random.ts";

const CONFIGS = ["starter", "collector"].map((name) => readFileSync(join(ROOT, `config/examples/${name}.yaml`)));
const POLICY = Buffer.from(JSON.stringify(rulePack({ a: "a.{0,9}b", b: String.raw`\bx+` }), null, 1));
const TOKENS = [
  ...[
    "${",
    "}",
    "$$",
    "${env:UNSET:-",
    "${UNSET}",
    "&a ",
    "*a",
    "<<: ",
    "::",
    "? ",
    "- ",
    "[",
    "]",
    "{",
    ": ",
    "\n",
    "\t",
    '"',
    "|\n",
  ],
  ...[
    "null",
    "~",
    ".inf",
    "1e999",
    "0x10",
    "!!binary aGk=",
    "!!set {a}",
    "__proto__: 1\n",
    "constructor:\n",
    "---\n",
    "\\ud800",
  ],
].map((text) => Buffer.from(text));

export function fuzzOnce(random: () => number): void {
  try {
    if (random() < 0.3) parsePolicy(outputRules.detector, mutate(random, POLICY, TOKENS), "policy");
    else readConfig({ config: [`yaml:${mutate(random, pick(random, CONFIGS), TOKENS).toString()}`] }).print(true);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
  }
}
