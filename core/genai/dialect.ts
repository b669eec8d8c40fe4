import type { Value } from "../otlp/value.ts";
import type { RecordView } from "../otlp/view.ts";
import type { Inspection } from "./inspection.ts";
import type { Context } from "./observation.ts";

/** What a record stands for, which decides how far its output is believed to be an answer. */
export type Role =
  /** A model call. It must show an answer, or it has a gap. */
  | "model"
  /** GenAI keys that nothing explains. Treated as a model call. */
  | "unknown"
  /** Returns an answer, but need not record it. */
  | "agent"
  /** Any code: a chain, a task, a graph node. Only messages that say they are the assistant's count. */
  | "step"
  | "tool"
  /** Holds input only. */
  | "prompt"
  /** Holds no conversation by nature. */
  | "none";

/** What a key that holds an answer can hold. */
export type Form =
  /** Messages. Anything else is damage. */
  | "messages"
  /** The text itself, even if it looks like JSON. */
  | "text"
  /** Any value, encoded as JSON. */
  | "json"
  /** Bare text or a payload, with nothing to say which. */
  | "either";

type Keys = readonly string[];

/** Where one library puts things. Any key or event name may hold `*`. */
export interface Dialect {
  /** The library, and how to switch its content capture on. */
  captureHint?: string;
  /** The same for libraries that write this dialect and differ only in their scope's name. */
  captureHintsByScope?: readonly (readonly [RegExp, string])[];
  /** Any one of these keys, on a record or on one of its events, selects the dialect. */
  keys?: Keys;
  /** So does any of these names, of a log record or a span event. */
  events?: Keys;
  /** Gives one of `events` for a log record that does not name its event. */
  eventOf?(log: RecordView, body: Value | undefined): string | undefined;
  /** A further condition, where `keys` also turn up outside GenAI telemetry. */
  confirms?(record: RecordView, event: string): boolean;
  /** The first dialect in the registry that knows decides. */
  role?(record: RecordView, event: string): Role | undefined;
  answers?: Readonly<Record<string, Form>>;
  prompts?: Keys;
  tool?: { name?: Keys; callId?: Keys; arguments?: Keys; result?: Keys };
  context?: Partial<Record<keyof Context, Keys>>;
  /** Keys that hold conversation content, beyond the answers, prompts, arguments and results above. */
  content?: Keys;
  /** Events whose log body is content. */
  contentBodies?: Keys;
  /** Reads what the tables cannot describe. It runs before any dialect's tables are read. */
  read?(inspection: Inspection): void;
}

export function roleTable(words: Partial<Record<Role, Keys>>): ReadonlyMap<string | undefined, Role> {
  return new Map(Object.entries(words).flatMap(([role, names]) => names.map((name) => [name, role as Role])));
}
