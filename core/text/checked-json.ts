import { findNodeAtLocation, parseTree } from "jsonc-parser";
import type { z } from "zod";
import { UserError } from "../base/errors.ts";
import { parseStrictJson } from "./strict-json.ts";

const MOST_PROBLEMS = 20;

/** zod's own message for an absent key speaks of `undefined`, which no file holds. */
export const sayRequired: z.core.$ZodErrorMap = (issue) => (issue.input === undefined ? "is required" : undefined);

/** Parses JSON and checks it against a schema. Each problem is reported with its line, counting from `firstLine`. */
export function checkJson<T>(schema: z.ZodType<T>, text: string, source: string, firstLine = 1): T {
  const checked = schema.safeParse(parseStrictJson(text, source, firstLine), { error: sayRequired });
  if (checked.success) return checked.data;
  const tree = parseTree(text)!;
  const problems = checked.error.issues.slice(0, MOST_PROBLEMS).map((issue) => {
    const path = issue.path as (string | number)[];
    const target = issue.code === "unrecognized_keys" ? [...path, ...issue.keys.slice(0, 1)] : path;
    const node = findNodeAtLocation(tree, target) ?? findNodeAtLocation(tree, target.slice(0, -1)) ?? tree;
    const line = firstLine + text.slice(0, node.offset).split("\n").length - 1;
    return `${source}:${line}: ${path.length > 0 ? `${path.join(".")}: ` : ""}${issue.message}`;
  });
  throw new UserError(problems.join("\n"));
}
