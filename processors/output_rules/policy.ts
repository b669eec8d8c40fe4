import { z } from "zod";
import { messageOf } from "../../core/base/errors.ts";
import type { Policy } from "../../core/detect/detector.ts";
import { Matcher, type Rule } from "../../core/text/matcher.ts";

export const SCHEMA_VERSION = "aidefend.output_rules.v1";

export interface RulePack extends Policy {
  matcher: Matcher;
}

const text = z
  .string()
  .min(1, "may not be empty")
  .refine((value) => value.isWellFormed(), "holds a lone surrogate");
/** The spec reads a number as its text. */
const name = z.union([text, z.int().transform(String)], "must be text that is not empty");
/** And digits in quotes as a number. */
const count = z.union([z.int(), z.string().regex(/^\d+$/).transform(Number)], "must be a whole number");

export const rulePack: z.ZodType<RulePack> = z
  .strictObject({
    schema_version: z.literal(SCHEMA_VERSION),
    policy_version: name,
    maximum_pattern_length: count,
    literal_rules: z.array(z.strictObject({ rule_id: name, value: name })),
    regex_rules: z.array(z.strictObject({ rule_id: name, pattern: name })),
  })
  .transform((pack, context): RulePack => {
    const matcher = new Matcher();
    const ids = new Set<string>();
    const add = (rule: Rule, path: (string | number)[]): void => {
      const report = (message: string): unknown =>
        context.issues.push({ code: "custom", input: rule.source, path, message: `rule "${rule.id}": ${message}` });
      if (ids.has(rule.id)) report("another rule has this id");
      ids.add(rule.id);
      if (Array.from(rule.source).length > pack.maximum_pattern_length) {
        report(`is longer than maximum_pattern_length, ${pack.maximum_pattern_length}`);
        return;
      }
      try {
        matcher.add(rule);
      } catch (error) {
        report(`${messageOf(error)} (patterns are RE2, which has no lookaround and no backreferences)`);
      }
    };
    pack.literal_rules.forEach(({ rule_id, value }, index) => {
      add({ id: rule_id, kind: "literal", source: value }, ["literal_rules", index]);
    });
    pack.regex_rules.forEach(({ rule_id, pattern }, index) => {
      add({ id: rule_id, kind: "regex", source: pattern }, ["regex_rules", index]);
    });
    matcher.prepare();
    return { version: pack.policy_version, matcher };
  });
