import { fold } from "./fold.ts";
import { escapeLiteral, forFoldedText, requiredPieces } from "./pattern.ts";
import { type RegexEngine, regexEngine } from "./regex-engine.ts";
import type { Text } from "./text.ts";

export interface Rule {
  id: string;
  kind: "literal" | "regex";
  source: string;
}

/** Offsets count code points of the folded text. */
export interface Match {
  rule: Rule;
  start: number;
  end: number;
}

export interface Matches {
  /** By start, end and rule id. */
  first: Match[];
  isCut: boolean;
  /** Every rule that matched, even if its matches were cut. Sorted. */
  ruleIds: string[];
}

type Find = ReturnType<RegexEngine["compile"]>;

interface PieceSet {
  /** The index of its first piece. */
  offset: number;
  match: (text: Buffer) => number[];
}

interface CompiledRule {
  rule: Rule;
  find: Find;
  /** Indexes of pieces. The rule can only match where all those of one alternative occur. */
  alternatives: number[][];
}

/** A long literal is looked for by its start alone, which keeps the set small. */
const LITERAL_PIECE_LENGTH = 48;
const PIECES_IN_A_SET = 1024;
/** An atom that matches both runs on from word to word, so repeating it makes a gap. */
const LETTER_AND_SPACE = [Buffer.from("e"), Buffer.from(" ")];
/** Holds no real word, so a piece that matches it matches nearly any text. */
const ANY_TEXT = Buffer.from("Wrelmibontuskadephrovicy 7 plog, 42 thrunes.");

/** Runs many rules over a text: one pass finds the few that may match, and only those look for offsets. */
export class Matcher {
  readonly #engine: RegexEngine;
  readonly #pieces = new Map<string, number>();
  readonly #rulesByPiece: CompiledRule[][] = [];
  readonly #alwaysTried: CompiledRule[] = [];
  readonly #proseAtoms = new Map<string, boolean>();
  #sets: PieceSet[] | undefined;

  constructor(engine = regexEngine()) {
    this.#engine = engine;
  }

  /** @throws on a pattern that RE2 does not accept. */
  add(rule: Rule): void {
    const { find, pieces } = rule.kind === "literal" ? literalSearch(rule.source) : this.#regexSearch(rule.source);
    const compiled: CompiledRule = { rule, find, alternatives: [] };
    compiled.alternatives = pieces.map((required) => required.map((piece) => this.#register(piece, compiled)));
    if (pieces.some((required) => required.length === 0)) this.#alwaysTried.push(compiled);
    this.#sets = undefined;
  }

  /** Builds the sets now rather than for the first text. */
  prepare(): PieceSet[] {
    return (this.#sets ??= this.#compileSets([...this.#pieces.keys()], 0));
  }

  match(text: Text, limit: number): Matches | undefined {
    let matches: Match[] = [];
    /** Once more than `limit` matches are held, none that comes after this one can be reported. */
    let last: Match | undefined;
    const ruleIds: string[] = [];
    for (const compiled of this.#candidates(text.foldedIgnoringCase)) {
      let count = 0;
      for (const match of matchesOf(compiled, text.folded)) {
        if (count === 0) ruleIds.push(compiled.rule.id);
        if (last && byPosition(match, last) > 0) break;
        matches.push(match);
        if (count++ === limit) break;
      }
      if (matches.length > 2 * limit) {
        matches = matches.sort(byPosition).slice(0, limit + 1);
        last = matches.at(-1);
      }
    }
    if (matches.length === 0) return undefined;
    const first = matches.sort(byPosition).slice(0, limit);
    countInCodePoints(first, text.folded);
    return { first, isCut: matches.length > limit, ruleIds: ruleIds.sort(byCodePoint) };
  }

  #candidates(text: Buffer): Iterable<CompiledRule> {
    let present: Set<number> | undefined;
    for (const { offset, match } of this.prepare()) {
      for (const index of match(text)) (present ??= new Set()).add(offset + index);
    }
    if (present === undefined) return this.#alwaysTried;
    const candidates = new Set(this.#alwaysTried);
    for (const index of present) {
      for (const compiled of this.#rulesByPiece[index] ?? []) {
        if (compiled.alternatives.some((pieces) => pieces.every((piece) => present.has(piece))))
          candidates.add(compiled);
      }
    }
    return candidates;
  }

  #regexSearch(source: string): { find: Find; pieces: string[][] } {
    // Compiled as written first, so that an error speaks of the author's own pattern.
    const asWritten = this.#engine.compile(source);
    const pattern = forFoldedText(source);
    const find = pattern === source ? asWritten : this.#engine.compile(pattern);
    const pieces = requiredPieces(pattern, (atom) => this.#matchesProse(atom)).map((required) =>
      // A piece that occurs everywhere rules nothing out, and a set pays for each occurrence.
      required.filter((piece) => !this.#engine.compile(piece)(ANY_TEXT, 0)),
    );
    return { find, pieces };
  }

  #matchesProse(atom: string): boolean {
    let matches = this.#proseAtoms.get(atom);
    if (matches === undefined) {
      const find = this.#engine.compile(atom);
      matches = LETTER_AND_SPACE.every((sample) => find(sample, 0));
      this.#proseAtoms.set(atom, matches);
    }
    return matches;
  }

  #register(piece: string, compiled: CompiledRule): number {
    const index = this.#pieces.get(piece) ?? this.#pieces.size;
    this.#pieces.set(piece, index);
    (this.#rulesByPiece[index] ??= []).push(compiled);
    return index;
  }

  /** RE2 gives each set a fixed amount of memory, so a pack that is too large for one is halved until it fits. */
  #compileSets(pieces: string[], offset: number): PieceSet[] {
    if (pieces.length === 0) return [];
    try {
      if (pieces.length <= PIECES_IN_A_SET) return [{ offset, match: this.#engine.compileSet(pieces) }];
    } catch {
      if (pieces.length === 1) return [{ offset, match: () => [0] }];
    }
    const half = pieces.length >>> 1;
    return [
      ...this.#compileSets(pieces.slice(0, half), offset),
      ...this.#compileSets(pieces.slice(half), offset + half),
    ];
  }
}

function literalSearch(source: string): { find: Find; pieces: string[][] } {
  const folded = fold(source);
  const bytes = Buffer.from(folded);
  const find: Find = (text, from) => {
    const start = text.indexOf(bytes, from);
    return start === -1 ? undefined : [start, start + bytes.length];
  };
  return { find, pieces: [[escapeLiteral(Array.from(folded).slice(0, LITERAL_PIECE_LENGTH).join(""))]] };
}

/** Matches that do not overlap, with offsets in bytes. */
function* matchesOf({ rule, find }: CompiledRule, text: Buffer): Generator<Match> {
  for (let from = 0; from <= text.length;) {
    const found = find(text, from);
    if (found === undefined) return;
    const [start, end] = found;
    // Native RE2 also finds `\B` between the bytes of one character.
    if (!isContinuation(text[start])) yield { rule, start, end };
    from = Math.max(end, start + 1);
    while (isContinuation(text[from])) from++;
  }
}

function countInCodePoints(matches: Match[], text: Buffer): void {
  const codePoints = new Map<number, number>();
  let byte = 0;
  let count = 0;
  for (const offset of matches.flatMap(({ start, end }) => [start, end]).sort((a, b) => a - b)) {
    for (; byte < offset; byte++) if (!isContinuation(text[byte])) count++;
    codePoints.set(offset, count);
  }
  for (const match of matches) {
    match.start = codePoints.get(match.start)!;
    match.end = codePoints.get(match.end)!;
  }
}

function isContinuation(byte = 0): boolean {
  return (byte & 0xc0) === 0x80;
}

function byPosition(a: Match, b: Match): number {
  return a.start - b.start || a.end - b.end || byCodePoint(a.rule.id, b.rule.id);
}

function byCodePoint(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}
