/** Parses JSON and Python reprs as far as they go, and keeps what came before the damage. */
import type { Reading } from "../../otlp/value.ts";

export interface LooseResult {
  /** Several where values are glued together. The last may be incomplete. */
  values: unknown[];
  /** `cut`: the text ends inside a value. `broken`: it stops making sense, or passes a bound, before `rest`. */
  damage?: "cut" | "broken";
  rest: string;
  /** A repeated key has different values. `reading` chose one of them. */
  hasConflict: boolean;
}

export interface Bounds {
  depth: number;
  values: number;
}

/** The key under which an object written as `Name(key=value)` keeps its name. */
export const CLASS_NAME = Symbol("class name");

export function parseLoose(text: string, bounds: Bounds, reading: Reading): LooseResult {
  return new LooseParser(text, bounds, reading).run();
}

const SPACE = /\s*/y;
const WORD = /[\w.+-]*/y;
const KEYWORD_ARGUMENT = /\w+=/y;
const ANGLED = /<[^<>]{0,256}(?:>|$)/y;
const ENUM_MEMBER = /^<[\w.]+: '([^']*)'>$/;
const NUMBER = /^-?\d[\d.eE+-]*$/;
const HEX = /^[\da-f]*$/i;
const STRING_STOPS = { '"': /["\\]/g, "'": /['\\]/g };
const CLOSERS: Record<string, string> = { "[": "]", "(": ")", "{": "}" };
const HEX_DIGITS: Record<string, number> = { x: 2, u: 4, U: 8 };
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t", b: "\b", f: "\f" };
const LITERALS = new Map<string, unknown>(
  Object.entries({ null: null, None: null, true: true, True: true, false: false, False: false, NaN, Infinity }),
).set("-Infinity", -Infinity);
/** Half of one of these would be read as some other role or type. */
const WHOLE_OR_NOTHING = new Set(["role", "type"]);

type Member = { value: unknown; text: string };

class LooseParser {
  readonly #text: string;
  readonly #bounds: Bounds;
  readonly #reading: Reading;
  #at = 0;
  #values = 0;
  #damage: LooseResult["damage"];
  #hasConflict = false;

  constructor(text: string, bounds: Bounds, reading: Reading) {
    this.#text = text;
    this.#bounds = bounds;
    this.#reading = reading;
  }

  run(): LooseResult {
    const values: unknown[] = [];
    do {
      const value = this.#value(0);
      if (value !== undefined) values.push(value);
    } while (!this.#damage && this.#hasGluedValue());
    return { values, damage: this.#damage, rest: this.#text.slice(this.#at), hasConflict: this.#hasConflict };
  }

  #hasGluedValue(): boolean {
    if (this.#peek() === "") return false;
    this.#take(",");
    if (this.#peek() === "{" || this.#peek() === "[") return true;
    this.#stop();
    return false;
  }

  #value(depth: number): unknown {
    const first = this.#peek();
    if (++this.#values > this.#bounds.values) return this.#stop();
    if (first === '"' || first === "'") return this.#string(first);
    if (first === "<") return this.#angled();
    if (first in CLOSERS) return this.#container(depth);
    const word = this.#match(WORD);
    const next = this.#text.charAt(this.#at);
    if (word === "b" && (next === '"' || next === "'")) return this.#string(next);
    if (word && next === "(") return this.#container(depth, word);
    if (LITERALS.has(word)) return LITERALS.get(word);
    if (NUMBER.test(word)) return Number(word);
    if (next) this.#at -= word.length;
    return this.#stop();
  }

  /** A list, a tuple, a map, or a constructor call, which is a map if it has keyword arguments. */
  #container(depth: number, className?: string): unknown {
    if (depth >= this.#bounds.depth) return this.#stop();
    const closer = CLOSERS[this.#text.charAt(this.#at++)]!;
    const items: unknown[] = [];
    const members = new Map<string, Member[]>();
    while (!this.#damage && !this.#take(closer)) {
      const key = closer === "}" ? this.#key(depth) : className && this.#match(KEYWORD_ARGUMENT).slice(0, -1);
      if (this.#damage) break;
      if (key || closer === "}") this.#member(members, key!, depth);
      else items.push(this.#value(depth + 1));
      if (!this.#damage && !this.#take(",") && this.#peek() !== closer) this.#stop();
    }
    if (closer !== "}" && members.size === 0) return items.filter((item) => item !== undefined);
    for (const [index, value] of items.entries()) members.set(String(index), [{ value, text: "" }]);
    const object = Object.fromEntries(Array.from(members, ([key, all]) => [key, this.#reading.choose(all)?.value]));
    return className ? Object.defineProperty(object, CLASS_NAME, { value: className }) : object;
  }

  #key(depth: number): string {
    const key = this.#value(depth + 1);
    if (!this.#damage && !this.#take(":")) this.#stop();
    return typeof key === "string" || typeof key === "number" ? String(key) : "";
  }

  #member(members: Map<string, Member[]>, key: string, depth: number): void {
    this.#peek();
    const start = this.#at;
    const value = this.#value(depth + 1);
    if (value === undefined || (this.#damage && WHOLE_OR_NOTHING.has(key))) return;
    const member = { value, text: this.#text.slice(start, this.#at) };
    const earlier = members.get(key);
    if (!earlier) members.set(key, [member]);
    else if (earlier[0]!.text !== member.text) {
      earlier.push(member);
      this.#hasConflict = true;
    }
  }

  /** Python's `<Role.USER: 'user'>` stands for its value, and `<Thing at 0x1>` for itself. */
  #angled(): unknown {
    const angled = this.#match(ANGLED);
    return angled.endsWith(">") ? (ENUM_MEMBER.exec(angled)?.[1] ?? angled) : this.#stop();
  }

  #string(quote: '"' | "'"): string {
    const stops = STRING_STOPS[quote];
    const pieces: string[] = [];
    for (this.#at++; ; pieces.push(this.#escape())) {
      stops.lastIndex = this.#at;
      const end = stops.test(this.#text) ? stops.lastIndex - 1 : this.#text.length;
      pieces.push(this.#text.slice(this.#at, end));
      this.#at = end;
      if (this.#text[end] !== "\\") break;
    }
    if (this.#at < this.#text.length) this.#at++;
    else this.#stop();
    return pieces.join("");
  }

  /** An escape that the text ends in gives nothing, and an unknown one stands for itself. */
  #escape(): string {
    const letter = this.#text.charAt(this.#at + 1);
    this.#at += 1 + letter.length;
    const size = HEX_DIGITS[letter];
    if (size === undefined) return ESCAPES[letter] ?? ("\"'\\/".includes(letter) ? letter : `\\${letter}`);
    const digits = this.#text.slice(this.#at, this.#at + size);
    const code = Number.parseInt(digits, 16);
    if (!HEX.test(digits) || code > 0x10ffff) return `\\${letter}`;
    this.#at += digits.length;
    return digits.length === size ? String.fromCodePoint(code) : "";
  }

  #peek(): string {
    if (this.#text.charCodeAt(this.#at) <= 0x20) this.#match(SPACE);
    return this.#text.charAt(this.#at);
  }

  #take(character: string): boolean {
    if (this.#peek() !== character) return false;
    this.#at++;
    return true;
  }

  #match(pattern: RegExp): string {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.#text)?.[0] ?? "";
    this.#at += found.length;
    return found;
  }

  #stop(): undefined {
    this.#damage ??= this.#at < this.#text.length ? "broken" : "cut";
    return undefined;
  }
}
