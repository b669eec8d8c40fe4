import { printParseErrorCode, visit } from "jsonc-parser";
import { UserError } from "../base/errors.ts";
import { parseJson } from "./json.ts";

const BOUNDS = { depth: 256, values: 10_000_000 };

const COMMON_MISTAKES: Record<string, string> = {
  InvalidEscapeCharacter: String.raw`a backslash must be doubled, as in "\\d"`,
  InvalidCommentToken: "comments are not allowed",
  PropertyNameExpected: "expected a key in double quotes (is there a comma too many?)",
};

/** Parses JSON that a person wrote. A mistake is reported as `source:line:column`, counting from `firstLine`. */
export function parseStrictJson(text: string, source: string, firstLine = 1): unknown {
  const parsed = parseJson(text, BOUNDS);
  if (parsed.fault === undefined) return parsed.value;
  if (parsed.fault === "too_deep") throw new UserError(`${source}: JSON is nested more than ${BOUNDS.depth} deep`);
  if (parsed.fault === "too_many_values")
    throw new UserError(`${source}: JSON holds more than ${BOUNDS.values} values`);
  return failAtFault(text, source, firstLine);
}

/** Finds what `parseJson` refused, which it does not spend the time to locate. */
export function failAtFault(text: string, source: string, firstLine: number): never {
  const fail = (line: number, column: number, problem: string): never => {
    throw new UserError(`${source}:${firstLine + line}:${column + 1}: ${problem}`);
  };
  const openObjects: Set<string>[] = [];
  visit(
    text,
    {
      onObjectBegin: () => void openObjects.push(new Set()),
      onObjectEnd: () => void openObjects.pop(),
      onObjectProperty: (key, _offset, _length, line, column) => {
        const keys = openObjects.at(-1);
        if (keys?.has(key)) fail(line, column, `the key ${JSON.stringify(key)} is repeated`);
        keys?.add(key);
      },
      onError: (code, _offset, _length, line, column) => fail(line, column, `not valid JSON: ${inWords(code)}`),
    },
    { disallowComments: true },
  );
  throw new UserError(`${source}: not valid JSON`);
}

function inWords(code: Parameters<typeof printParseErrorCode>[0]): string {
  const name = printParseErrorCode(code);
  return COMMON_MISTAKES[name] ?? name.replaceAll(/(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();
}
