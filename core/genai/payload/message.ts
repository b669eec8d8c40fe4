/** The one shape that every provider's and framework's messages are read into. */
import type { HumanDecision } from "../observation.ts";
import type { Data } from "./data.ts";
import { CLASS_NAME } from "./loose-json.ts";

export type Speaker = "assistant" | "user" | "tool" | "other" | "unstated";

export interface Call {
  tool?: string;
  callId?: string;
  /** Still encoded. Absent where they were not captured. */
  arguments?: unknown;
  /** Set where the provider ran the tool, so that no tool span will follow. */
  providerOutcome?: "executed" | "failed";
  approvalId?: string;
}

export type Decision = Omit<HumanDecision, "kind" | "source" | "context" | "by"> & Partial<Pick<HumanDecision, "by">>;

export class Message {
  speaker: Speaker;
  readonly texts: string[] = [];
  /** A text part came without its text. */
  lacksText = false;
  /** Only the role tells such content from a tool's result. */
  hasBareContent = false;
  readonly calls: Call[] = [];
  readonly results: { callId?: string; holder: Data }[] = [];
  readonly decisions: Decision[] = [];
  /** Parts of an unknown type. */
  readonly unread: unknown[] = [];

  constructor(speaker: Speaker) {
    this.speaker = speaker;
  }

  /** Tool results and approvals also travel under the role `user`. */
  get isUserTurn(): boolean {
    return (
      this.speaker === "user" && this.results.length === 0 && (this.texts.length > 0 || this.decisions.length === 0)
    );
  }
}

const SPEAKERS = new Map<unknown, Speaker>([
  ...["assistant", "ai", "model", "bot", "chatbot", "agent"].map((word) => [word, "assistant"] as const),
  ...["user", "human"].map((word) => [word, "user"] as const),
  ...["tool", "function", "ipython", "tool-response"].map((word) => [word, "tool"] as const),
  ...["system", "developer", "thinking", "reasoning", "remove"].map((word) => [word, "other"] as const),
]);
const LONGEST_ROLE = 64;
const AROUND_ROLE = /^(?:gen_ai\.|\w*role\.)|\.?message(?:chunk)?$/g;
/** As a `type`, these name a part or a tool and not who speaks. */
const PART_TYPES = new Set<unknown>(["function", "thinking", "reasoning", "agent", "model"]);

/** Reads `assistant`, `AIMessageChunk`, `MessageRole.USER` and `gen_ai.tool.message` alike. */
export function speakerNamed(name: unknown): Speaker | undefined {
  if (typeof name !== "string" || name.length > LONGEST_ROLE) return undefined;
  return SPEAKERS.get(name) ?? SPEAKERS.get(name.toLowerCase().replaceAll(AROUND_ROLE, ""));
}

export function speakerOf(object: Data): Speaker | undefined {
  return (
    speakerNamed(object.role) ??
    (PART_TYPES.has(object.type) ? undefined : speakerNamed(object.type)) ??
    speakerNamed(object["event.name"]) ??
    speakerNamed(Reflect.get(object, CLASS_NAME))
  );
}
