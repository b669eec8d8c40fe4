/** Random and damaged patterns: the Matcher must give what each rule gives when it runs alone. */
import assert from "node:assert/strict";
import { caseFold } from "unicode-case-folding";
import { Matcher, type Matches, type Rule } from "../../core/text/matcher.ts";
import { forFoldedText } from "../../core/text/pattern.ts";
import { portableEngine, type RegexEngine, regexEngine } from "../../core/text/regex-engine.ts";
import { Text } from "../../core/text/text.ts";
import { pick } from "./random.ts";

type Random = () => number;

const words = (list: string): string[] => list.split(" ");

const ASCII = [...Array.from("aabbABeks1_-/  \n"), "ab", "ss"];
const STABLE = [...Array.from("é“я中😀"), "❤\ufe0f"];
const UNSTABLE = [...Array.from("ßÉЯΣςİﬁＡ\u212aſǰᏣ‼\u00a0\u0301"), "e\u0301", "ｶﾞ", "\u1100\u1161"];
const SYNTAX = [
  ...Array.from(String.raw`()[]{}|*+?.^$\-:,<>02`),
  ...words(String.raw`(?i) (?s) (?-i) (?: (?P<n> (?< \Q \E \Q\E`),
];
const ATOMS = words(
  String.raw`. . \w \W \s \S \d \pL \p{Lu} \P{Ll} \p{Cyrillic} \x41 \x{e9} \101 \. [ab] [^a] [A-Z] [^\n] []a] [(?<|)] [а-я] [[:upper:]] [[:^lower:]] [\s\S]`,
);
const ANCHORS = words(String.raw`^ $ \b \B \A \z (?s) (?m) (?U) (?-i) (?-s)`);
const GROUPS = words("( (?: (?s: (?m: (?-i: (?i-s:");
const QUANTIFIERS = words("* + ? *? +? ?? {2} {0} {1,} {0,2} {0,8} {1,6}? {01} {0,17} {2,20}");

function several<T>(random: Random, least: number, most: number, make: (index: number) => T): T[] {
  return Array.from({ length: least + Math.floor(random() * (most - least + 1)) }, (_, index) => make(index));
}

export function randomText(random: Random, least = 0, most = 24): string {
  const scripts = pick(random, [[ASCII], [ASCII, ASCII, STABLE], [ASCII, ASCII, STABLE, UNSTABLE, SYNTAX]]);
  return several(random, least, most, () => pick(random, pick(random, scripts))).join("");
}

function randomPattern(random: Random, depth = 2): string {
  const literal = (): string => pick(random, pick(random, [ASCII, ASCII, ASCII, STABLE, UNSTABLE]));
  const term = (): string => {
    const kind = random();
    if (kind < 0.1) return pick(random, ANCHORS);
    const quantifier = random() < 0.35 ? pick(random, QUANTIFIERS) : "";
    if (kind < 0.15) return `\\Q${randomText(random, 0, 3)}\\E${quantifier}`;
    if (kind < 0.3 && depth > 0) return `${pick(random, GROUPS)}${randomPattern(random, depth - 1)})${quantifier}`;
    return (kind < 0.55 ? pick(random, ATOMS) : literal()) + quantifier;
  };
  const alternative = (): string => several(random, random() < 0.05 ? 0 : 1, 4, term).join("");
  return several(random, 1, random() < 0.3 ? 3 : 1, alternative).join("|");
}

export function randomRules(random: Random, pattern: (random: Random) => string = randomPattern): Rule[] {
  return several(random, 1, 6, (index) =>
    random() < 0.2
      ? { id: `r${index}`, kind: "literal", source: randomText(random, 1, 2) }
      : { id: `r${index}`, kind: "regex", source: pattern(random) },
  );
}

function damagedPattern(random: Random): string {
  const characters = Array.from(randomPattern(random));
  for (const splinter of several(random, 0, 3, () => pick(random, pick(random, [SYNTAX, SYNTAX, UNSTABLE, [""]])))) {
    characters.splice(Math.floor(random() * (characters.length + 1)), pick(random, [0, 1]), splinter);
  }
  return characters.join("");
}

/** The definition of folding, without the shortcuts. */
export function plainFold(text: string): string {
  return caseFold(text.normalize("NFKC"));
}

/** Offsets in code points. A pattern that folding has no reason to change runs exactly as written. */
function runAlone(engine: RegexEngine, { kind, source }: Rule, text: string): [number, number][] {
  const bytes = Buffer.from(plainFold(text));
  const literal = Buffer.from(plainFold(source));
  // The addon garbles "/" within \Q..\E, and "(?<" within a class.
  const needsRewriting = plainFold(source) !== source.toLowerCase() || /-\w*i|\\Q.*\/|\(\?<|İ/s.test(source);
  const regex = kind === "regex" ? engine.compile(needsRewriting ? forFoldedText(source) : source) : undefined;
  const find = (from: number): [number, number] | undefined => {
    if (regex) return regex(bytes, from);
    const start = bytes.indexOf(literal, from);
    return start === -1 ? undefined : [start, start + literal.length];
  };
  const offsets = [0];
  for (const character of bytes.toString()) offsets.push(offsets.at(-1)! + Buffer.byteLength(character));
  const spans: [number, number][] = [];
  for (let from: number | undefined = 0; from !== undefined;) {
    const found = find(from);
    if (found === undefined) break;
    const [start, end] = found;
    if (offsets.includes(start)) spans.push([offsets.indexOf(start), offsets.indexOf(end)]);
    from = offsets.find((offset) => offset > start && offset >= end);
  }
  return spans;
}

function isAccepted(engine: RegexEngine, { kind, source }: Rule): boolean {
  try {
    if (kind === "regex") engine.compile(source);
    return true;
  } catch {
    return false;
  }
}

/** Rules that RE2 refuses are left out. */
export function assertSameAsAlone(engine: RegexEngine, rules: Rule[], texts: string[], limit: number): void {
  const matcher = new Matcher(engine);
  const added = rules.filter((rule) => {
    try {
      matcher.add(rule);
      return true;
    } catch (cause) {
      if (!isAccepted(engine, rule) || /\\[ucC]/.test(rule.source)) return false;
      throw new Error(`${engine.name} accepts ${JSON.stringify(rule.source)}, but the Matcher does not`, { cause });
    }
  });
  for (const text of texts) {
    const all = added.flatMap((rule) => runAlone(engine, rule, text).map(([start, end]) => ({ rule, start, end })));
    const ruleIds = [...new Set(all.map(({ rule }) => rule.id))];
    // The sort is stable, and the rules come in the order of their ids.
    const first = all.sort((a, b) => a.start - b.start || a.end - b.end).slice(0, limit);
    const expected: Matches | undefined = all.length > 0 ? { first, isCut: all.length > limit, ruleIds } : undefined;
    const actual = matcher.match(new Text(text), limit);
    assert.deepEqual(actual, expected, JSON.stringify({ engine: engine.name, rules: added, text, actual, expected }));
  }
}

export function fuzzOnce(random: () => number): void {
  const engine = random() < 0.7 ? regexEngine() : portableEngine();
  const texts = several(random, 4, 8, () => randomText(random));
  assertSameAsAlone(engine, randomRules(random, damagedPattern), texts, pick(random, [1, 3, 1000]));
}
