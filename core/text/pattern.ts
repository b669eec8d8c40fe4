/** Rewrites RE2 patterns for folded text and for matching many at once. Both take a pattern that compiles. */
import { fold } from "./fold.ts";

const ESCAPE = String.raw`\\(?:[pPxu]\{[^}]*\}|[pP].|x..|u[\da-fA-F]{1,4}|c[A-Z]|[0-7]{1,3}|.)`;
const CLASS = String.raw`\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]`;
const GROUP_START = String.raw`\((?:\?(?:P?<[^>]*>|[a-zA-Z-]*[:)]))?`;
const QUANTIFIER = String.raw`(?:[*+?]|\{\d+(?:,\d*)?\})\??`;
const TOKEN = new RegExp(
  [String.raw`\\Q.*?(?:\\E|$)`, ESCAPE, CLASS, GROUP_START, QUANTIFIER, ".\\p{M}*"].join("|"),
  "gsu",
);
const IS_QUANTIFIER = new RegExp(`^${QUANTIFIER}$`);
const FLAGS = /^\(\?([a-zA-Z]*)(?:-([a-zA-Z]*))?([:)])$/;

function tokensOf(pattern: string): string[] {
  return pattern.match(TOKEN) ?? [];
}

export function escapeLiteral(text: string): string {
  return text.replaceAll(/[\\.+*?()|[\]{}^$]/g, "\\$&");
}

/**
 * Makes a pattern mean on folded text what it says of the original. `straße` must find "strasse", and `(?-i)AKIA`
 * could never match at all.
 */
export function forFoldedText(pattern: string): string {
  return tokensOf(pattern)
    .map((token) => {
      if (token.startsWith("\\Q")) return forFoldedText(escapeLiteral(token.slice(2).replace(/\\E$/, "")));
      const flags = FLAGS.exec(token);
      if (flags) {
        const off = flags[2]?.replaceAll("i", "");
        return `(?i${flags[1]}${off ? `-${off}` : ""}${flags[3]}`;
      }
      const isLiteral = /^[^\0-\x7f]|^[a-zA-Z]\p{M}/u.test(token);
      return isLiteral && fold(token) !== token ? `(?:${escapeLiteral(fold(token))})` : token;
    })
    .join("");
}

/**
 * Cuts a pattern at its gaps, such as the `.{0,40}` between two words. In a set, every open gap multiplies the automaton's
 * states, and text full of keywords then runs a thousand times slower.
 * @returns for each alternative, pieces that must all occur wherever it matches.
 */
export function requiredPieces(pattern: string, matchesProse: (atom: string) => boolean): string[][] {
  const tokens = tokensOf(pattern);
  const alternatives: string[][] = [[]];
  let flags = "";
  let piece = "";
  let position = 0;

  const endPiece = (): void => {
    if (piece) alternatives.at(-1)?.push(flags + piece);
    piece = "";
  };

  /** Reads one atom or group with its quantifier. */
  const readTerm = (): { source: string; hasGap: boolean } => {
    let source = tokens[position++] ?? "";
    const isGroup = source.startsWith("(") && !source.endsWith(")");
    let hasGap = false;
    if (isGroup) {
      while (position < tokens.length && tokens[position] !== ")") {
        const term = readTerm();
        source += term.source;
        hasGap ||= term.hasGap;
      }
      source += tokens[position++] ?? "";
    }
    const quantifier = IS_QUANTIFIER.test(tokens[position] ?? "") ? (tokens[position++] ?? "") : "";
    if (repeatsOften(quantifier)) hasGap ||= isGroup || matchesProse(source);
    return { source: source + quantifier, hasGap };
  };

  while (position < tokens.length) {
    const { source, hasGap } = readTerm();
    const setsFlags = FLAGS.test(source);
    if (hasGap || setsFlags || source === "|") endPiece();
    else piece += source;
    if (setsFlags) flags += source;
    if (source === "|") alternatives.push([]);
  }
  endPiece();
  return alternatives;
}

const SHORT_REPEAT = 3;

function repeatsOften(quantifier: string): boolean {
  return /^[*+]|,\}/.test(quantifier) || Number(/(\d+)\}/.exec(quantifier)?.[1]) > SHORT_REPEAT;
}
