import type { Inspection } from "./inspection.ts";
import type { Context, Observation, ObservationKind } from "./observation.ts";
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

/** An observation whose context is worked out when read. A getter in an object literal costs ten times as much. */
export class Observed {
  /** An own property, so that it survives a spread. */
  static readonly #contextProperty: PropertyDescriptor = {
    enumerable: true,
    get(this: Observed) {
      return this.#context();
    },
  };

  readonly kind: ObservationKind;
  readonly #context: () => Context;

  private constructor(kind: ObservationKind, context: () => Context) {
    this.kind = kind;
    this.#context = context;
  }

  static of(kind: ObservationKind, fields: object, context: () => Context): Observation {
    const observed = Object.assign(new Observed(kind, context), fields);
    return Object.defineProperty(observed, "context", Observed.#contextProperty) as unknown as Observation;
  }
}
