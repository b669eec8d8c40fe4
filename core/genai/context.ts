import type { Inspection } from "./inspection.ts";
import { keysLike } from "./keys.ts";
import type { Context } from "./observation.ts";
import { label } from "./payload/data.ts";
import { isPlaceholder } from "./payload/signs.ts";

const COMMON_KEYS: Record<keyof Context, readonly string[]> = {
  user: ["user.id", "enduser.id"],
  agent: ["gen_ai.agent.name", "gen_ai.agent.id"],
  conversation: ["gen_ai.conversation.id", "session.id"],
  response: ["gen_ai.response.id"],
  model: ["gen_ai.response.model", "gen_ai.request.model"],
};

export function contextOf(inspection: Inspection, conversationKeys: readonly string[]): Context {
  return {
    user: fieldOf(inspection, "user"),
    agent: fieldOf(inspection, "agent"),
    conversation: firstLabel(inspection, conversationKeys) ?? fieldOf(inspection, "conversation"),
    response: responseIdOf(inspection),
    model: fieldOf(inspection, "model"),
  };
}

export function responseIdOf(inspection: Inspection): string | undefined {
  return fieldOf(inspection, "response") ?? inspection.responseId;
}

function fieldOf(inspection: Inspection, field: keyof Context): string | undefined {
  let value = firstLabel(inspection, COMMON_KEYS[field]);
  for (const { context } of inspection.dialects) value ??= firstLabel(inspection, context?.[field] ?? []);
  return value;
}

function firstLabel({ attributes }: Inspection, patterns: readonly string[]): string | undefined {
  for (const pattern of patterns) {
    for (const key of keysLike(attributes, pattern)) {
      const value = label(attributes.get(key));
      if (value !== undefined && !isPlaceholder(value)) return value;
    }
  }
  return undefined;
}
