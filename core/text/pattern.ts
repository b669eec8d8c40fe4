/** Rewrites RE2 patterns for folded text and for matching many at once. Both take a pattern that compiles. */
import { fold } from "./fold.ts";

const QUOTED = String.raw`\\Q.*?(?:\\E|$)`;
const ESCAPE = String.raw`\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)`;
const CLASS_MEMBER = String.raw`(?:${ESCAPE}|[^\]\\])`;
const RANGE_END = `(?:-${CLASS_MEMBER})?`;
const CLASS = String.raw`\[\^?(?:\]${RANGE_END})?(?:\[:\^?[a-z]+:\]|\\[dDsSwW]|${CLASS_MEMBER}${RANGE_END})*\]`;
const GROUP_START = String.raw`\((?:\?(?:P?<[^>]*>|[a-zA-Z-]*[:)]))?`;
/** To RE2, braces around any other number are plain text. */
const COUNT = String.raw`(?:0|[1-9]\d{0,8})`;
const QUANTIFIER = String.raw`(?:[*+?]|\{${COUNT}(?:,${COUNT}?)?\})\??`;
/** A character and what NFKC may join to it: marks, Hangul vowels and finals, half-width voicing marks. */
const CLUSTER = String.raw`[^.|)^$][\p{M}\u1160-\u11ff\uff9e\uff9f]*`;
const TOKEN = new RegExp([QUOTED, ESCAPE, CLASS, GROUP_START, QUANTIFIER, CLUSTER, "."].join("|"), "gsu");
const CLUSTERS = new RegExp(`${CLUSTER}|.`, "gsu");
const IS_QUANTIFIER = new RegExp(`^${QUANTIFIER}$`);
const FLAGS = /^\(\?([a-zA-Z]*)(?:-([a-zA-Z]*))?([:)])$/;
/** Only the native addon takes these: JavaScript's escapes and class names, and `\C`, which cuts a character in two. */
const UNPORTABLE =
  /(?<!\\)(?:\\\\)*(\\[ucC]|\\[pP]\{(?:\w+=\w+|(?:\w+_)?(?:Letter|Mark|Number|Punctuation|Symbol|Separator))\})/;

function tokensOf(pattern: string): string[] {
  return pattern.match(TOKEN) ?? [];
}

export function escapeLiteral(text: string): string {
  return text.replaceAll(/[\\.+*?()|[\]{}^$]/g, "\\$&");
}

/**
 * Makes a pattern mean on folded text what it says of the original. `straße` must find "strasse", and `(?-i)AKIA`
 * could never match at all.
 * @throws on an escape that the two engines do not share.
 */
export function forFoldedText(pattern: string): string {
  const rewritten = tokensOf(pattern).map(rewriteToken).join("");
  const unportable = UNPORTABLE.exec(rewritten);
  if (unportable) throw new SyntaxError(`invalid escape sequence: ${unportable[1]}`);
  return rewritten;
}

function rewriteToken(token: string): string {
  if (token.startsWith("\\Q")) {
    const clusters = token.slice(2).replace(/\\E$/, "").match(CLUSTERS);
    // An empty quote still parts its neighbours, as a flag that changes nothing does.
    return clusters?.map(foldedAtoms).join("") ?? "(?i)";
  }
  const flags = FLAGS.exec(token);
  if (flags) {
    const off = flags[2]?.replaceAll("i", "");
    return `(?i${flags[1]}${off ? `-${off}` : ""}${flags[3]}`;
  }
  // Nothing reads a capture, and finding one takes RE2 off its fast path.
  if (token.startsWith("(")) return "(?:";
  // The addon would take this for a named group, even in a class.
  if (token.startsWith("[")) return token.replaceAll("(?<", "(\\?<");
  if (token === "{") return "\\{";
  return token.startsWith("\\") || /^[\0-\x7f]*$/.test(token) ? token : foldedAtoms(token);
}

/** Characters that do not compose stay apart, so that a quantifier holds for the last one alone. */
function foldedAtoms(cluster: string): string {
  const whole = fold(cluster);
  const apart = Array.from(cluster, fold);
  return (apart.join("") === whole ? apart : [whole]).map((atom) => `(?:${escapeLiteral(atom)})`).join("");
}

/** What a match of a term must start with. If `isCut`, the term goes on beyond that. */
interface Term {
  start: string;
  isCut: boolean;
}

/** A gap may be this long, and any other repeat `LONG_REPEAT`, before it is cut. */
const SHORT_GAP = 3;
const LONG_REPEAT = 16;
const KEPT_REPEATS = 8;

/**
 * Cuts a pattern at its gaps, such as the `.{0,40}` between two words, and at long counted repeats. In a set, each of
 * them multiplies the automaton's states, and text full of keywords then runs a thousand times slower.
 * @returns for each alternative, pieces that must all occur wherever it matches.
 */
export function requiredPieces(pattern: string, matchesProse: (atom: string) => boolean): string[][] {
  const tokens = tokensOf(pattern);
  // In `a(?s)*` the star reaches over the flag. Such a pattern is not worth taking apart.
  if (tokens.some((token, at) => setsFlags(token) && IS_QUANTIFIER.test(tokens[at + 1] ?? ""))) return [[]];
  let position = 0;

  const readGroup = (opening: string): Term => {
    const group = { start: opening, isCut: false };
    let isBranchCut = false;
    while (position < tokens.length && tokens[position] !== ")") {
      const { start, isCut } = readTerm();
      if (start === "|") isBranchCut = false;
      // A flag also holds for the branches after its own.
      if (!isBranchCut || setsFlags(start)) group.start += start;
      isBranchCut ||= isCut;
      group.isCut ||= isCut;
    }
    group.start += tokens[position++];
    return group;
  };

  const readTerm = (): Term => {
    const token = tokens[position++]!;
    const isGroup = token.startsWith("(") && !setsFlags(token);
    const { start, isCut } = isGroup ? readGroup(token) : { start: token, isCut: false };
    if (!IS_QUANTIFIER.test(tokens[position] ?? "")) return { start, isCut };
    const quantifier = tokens[position++]!;
    const { least, most } = boundsOf(quantifier);
    if (isCut || (most > SHORT_GAP && (isGroup || matchesProse(start)))) {
      return { start: isGroup && least > 0 ? start : "", isCut: true };
    }
    if ((most === Infinity ? least : most) <= LONG_REPEAT) return { start: start + quantifier, isCut: false };
    return { start: `${start}{${Math.min(least, KEPT_REPEATS)}}`, isCut: true };
  };

  const alternatives: string[][] = [[]];
  let flags = "";
  let piece = "";
  const endPiece = (): void => {
    if (piece) alternatives.at(-1)!.push(flags + piece);
    piece = "";
  };
  while (position < tokens.length) {
    const { start, isCut } = readTerm();
    const isDivider = start === "|" || setsFlags(start);
    if (!isDivider) piece += start;
    if (isDivider || isCut) endPiece();
    if (start === "|") alternatives.push([]);
    else if (isDivider) flags += start;
  }
  endPiece();
  return alternatives;
}

function setsFlags(token: string): boolean {
  return FLAGS.exec(token)?.[3] === ")";
}

function boundsOf(quantifier: string): { least: number; most: number } {
  const [least, most = least] = quantifier.match(/\d+/g)?.map(Number) ?? (quantifier[0] === "+" ? [1] : [0, 1]);
  return { least: least!, most: /^[*+]|,\}/.test(quantifier) ? Infinity : most! };
}
