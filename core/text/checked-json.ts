/** Checks what a person wrote against a schema, and says what is wrong in the words of a file, not of JavaScript. */
import { findNodeAtLocation, parseTree } from "jsonc-parser";
import { z } from "zod";
import { UserError } from "../base/errors.ts";
import { suggest } from "./nearest.ts";
import { parseStrictJson } from "./strict-json.ts";

const MOST_PROBLEMS = 20;

/** Its message never holds a value, which may be a secret. */
export interface Problem {
  path: PropertyKey[];
  /** The key at fault, in the map at `path`. */
  key?: PropertyKey;
  message: string;
}

export function check<T>(schema: z.ZodType<T>, value: unknown): { data?: T; problems: Problem[] } {
  const { data, error } = schema.safeParse(value, { error: inPlainWords });
  return { data, problems: error?.issues.flatMap((issue) => problemsOf(issue, [])) ?? [] };
}

/** Parses JSON and checks it against a schema. Each problem is reported with its line, counting from `firstLine`. */
export function checkJson<T>(schema: z.ZodType<T>, text: string, source: string, firstLine = 1): T {
  const { data, problems } = check(schema, parseStrictJson(text, source, firstLine));
  if (problems.length === 0) return data as T;
  const tree = parseTree(text)!;
  const lines = problems.slice(0, MOST_PROBLEMS).map(({ path, key, message }) => {
    const target = (key === undefined ? path : [...path, key]) as (string | number)[];
    const node = findNodeAtLocation(tree, target) ?? findNodeAtLocation(tree, target.slice(0, -1)) ?? tree;
    const line = firstLine + text.slice(0, node.offset).split("\n").length - 1;
    return `${source}:${line}: ${path.length > 0 ? `${path.join(".")}: ` : ""}${message}`;
  });
  throw new UserError(lines.join("\n"));
}

function problemsOf(issue: z.core.$ZodIssue, outer: PropertyKey[]): Problem[] {
  const path = [...outer, ...issue.path];
  const { message } = issue;
  if (issue.code === "unrecognized_keys") return [{ path, key: issue.keys[0], message }];
  if (issue.code === "invalid_key") {
    return issue.issues.map((inner) => ({ path: path.slice(0, -1), key: path.at(-1), message: inner.message }));
  }
  const meant = issue.code === "invalid_union" ? issue.errors.filter((branch) => !expectedKind(branch)) : [];
  return meant.length === 1 ? meant.flat().flatMap((inner) => problemsOf(inner, path)) : [{ path, message }];
}

const KINDS: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a map",
  record: "a map",
};

function inPlainWords(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return "is required";
  switch (issue.code) {
    case "invalid_type":
      return `expected ${KINDS[issue.expected] ?? issue.expected}, found ${kindOf(issue.input)}`;
    case "invalid_union": {
      const kinds = issue.errors.map(expectedKind);
      const isKindWrong = kinds.length > 0 && kinds.every(Boolean);
      return isKindWrong ? `expected ${kinds.join(" or ")}, found ${kindOf(issue.input)}` : undefined;
    }
    case "invalid_value":
      return `expected ${issue.values.map((value) => JSON.stringify(value)).join(" or ")}`;
    case "too_small":
      if (issue.origin === "number") return `must be ${issue.inclusive ? "at least" : "more than"} ${issue.minimum}`;
      return issue.minimum === 1 ? "may not be empty" : undefined;
    case "too_big":
      return issue.origin === "number" && issue.inclusive ? `must be at most ${issue.maximum}` : undefined;
    case "unrecognized_keys": {
      const valid = issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape) : [];
      return issue.keys.map((key) => `unknown key "${key}"; ${suggest(key, valid)}`).join(" Also: ");
    }
    default:
      return undefined;
  }
}

/** What a union's branch wanted, if it was given another kind of value altogether. */
function expectedKind([first]: readonly z.core.$ZodIssue[]): string | undefined {
  return first?.code === "invalid_type" && first.path.length === 0 ? KINDS[first.expected] : undefined;
}

function kindOf(value: unknown): string {
  if (value === null) return "nothing";
  if (typeof value === "number" && !Number.isInteger(value)) return "a fraction";
  return KINDS[Array.isArray(value) ? "array" : typeof value] ?? typeof value;
}
