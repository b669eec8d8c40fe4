import type { Dialect } from "../dialect.ts";
import { firstOf, keysLike } from "../keys.ts";

/** A team's own attribute names. A key may hold `*`. */
export interface AttributeMapping {
  /** Attributes that hold the model's answer: plain text, or messages in any form that is read elsewhere. */
  output?: string[];
  user_turn?: string[];
  tool_name?: string;
  tool_call_id?: string;
  tool_arguments?: string;
  tool_result?: string;
}

export function mapped(mappings: readonly AttributeMapping[]): Dialect {
  const keysOf = (field: keyof AttributeMapping): string[] => mappings.flatMap((mapping) => mapping[field] ?? []);
  const outputs = keysOf("output");
  const turns = keysOf("user_turn");
  const tool = {
    name: keysOf("tool_name"),
    callId: keysOf("tool_call_id"),
    arguments: keysOf("tool_arguments"),
    result: keysOf("tool_result"),
  };
  return {
    keys: [...outputs, ...turns, ...tool.name, ...tool.arguments, ...tool.result],
    role: ({ attributes }) => (firstOf(attributes, [...tool.name, ...tool.arguments]) ? "tool" : undefined),
    tool,
    content: [...outputs, ...turns],
    // The team has said what these keys hold, so the record's role does not matter.
    read(inspection) {
      for (const { carrier, place } of [{ carrier: inspection.record, place: "" }, ...inspection.events()]) {
        const { attributes } = carrier;
        for (const pattern of outputs) {
          for (const key of keysLike(attributes, pattern)) {
            inspection.answer(attributes.get(key) ?? "", `${place}attributes/${pattern}`, "either", { role: "model" });
          }
        }
        for (const pattern of inspection.wants("user_turn") ? turns : []) {
          inspection.prompt(firstOf(attributes, [pattern])?.[0], `${place}attributes/${pattern}`, "prompt");
        }
      }
    },
  };
}
