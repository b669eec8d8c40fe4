import type { Inspection } from "./inspection.ts";
import type { Context } from "./observation.ts";
import { label } from "./payload/data.ts";
import { firstOf } from "./keys.ts";
import { isPlaceholder } from "./payload/signs.ts";

const COMMON_KEYS: Record<keyof Context, readonly string[]> = {
  user: ["user.id", "enduser.id"],
  agent: ["gen_ai.agent.name", "gen_ai.agent.id"],
  conversation: ["gen_ai.conversation.id", "session.id"],
  response: ["gen_ai.response.id"],
  model: ["gen_ai.response.model", "gen_ai.request.model"],
};

export function contextOf(
  { attributes, dialects, responseId }: Inspection,
  conversationKeys: readonly string[],
): Context {
  const context: Context = {};
  for (const field of Object.keys(COMMON_KEYS) as (keyof Context)[]) {
    const keys = [
      ...(field === "conversation" ? conversationKeys : []),
      ...COMMON_KEYS[field],
      ...dialects.flatMap((dialect) => dialect.context?.[field] ?? []),
    ];
    for (const key of keys) {
      const value = label(firstOf(attributes, [key])?.[0]);
      if (value === undefined || isPlaceholder(value)) continue;
      context[field] = value;
      break;
    }
  }
  if (responseId) context.response ??= responseId;
  return context;
}
