/** Spring AI keeps content off its spans, and prints it to the application's log. */
import { type Dialect, roleTable } from "../dialect.ts";
import { label } from "../payload/data.ts";

const LINE = /^Chat (?:Model|Client) (Completion|Prompt Content):\s*/;
const COMPLETION = "spring.ai.completion";
const PROMPT = "spring.ai.prompt";
const ROLES = roleTable({
  model: [COMPLETION],
  prompt: [PROMPT],
  tool: ["tool_call"],
  step: ["chat_client", "advisor"],
  none: ["vector_store"],
});

export const springAi: Dialect = {
  captureHint: "Spring AI: set spring.ai.chat.observations.log-completion=true, and export the application's logs",
  keys: ["spring.ai.*"],
  events: [COMPLETION, PROMPT],
  eventOf(_, body) {
    const subject = typeof body === "string" ? LINE.exec(body)?.[1] : undefined;
    return subject && (subject === "Completion" ? COMPLETION : PROMPT);
  },
  role: ({ attributes }, event) =>
    ROLES.get(event) ??
    (attributes.has("spring.ai.tool.definition.name") ? "tool" : ROLES.get(label(attributes.get("spring.ai.kind")))),
  tool: {
    name: ["spring.ai.tool.definition.name"],
    callId: ["spring.ai.tool.call.id"],
    arguments: ["spring.ai.tool.call.arguments"],
    result: ["spring.ai.tool.call.result"],
  },
  context: { conversation: ["spring.ai.chat.client.conversation.id"] },
  content: [
    "spring.ai.chat.client.user.*",
    "spring.ai.chat.client.system.*",
    "db.vector.query.content",
    "db.vector.query.response.documents",
  ],
  contentBodies: [COMPLETION, PROMPT],
  read(inspection) {
    const { event, record } = inspection;
    const body = event === COMPLETION || (event === PROMPT && inspection.readsPrompts) ? record.body : undefined;
    if (typeof body !== "string") return;
    const list = body.replace(LINE, "").trimEnd();
    if (list === "[]") return;
    // Nothing is escaped, so `", "` may part two choices or be the model's own. Read as one, no match is split.
    const isWhole = list.length > 3 && list.startsWith('["') && list.endsWith('"]');
    const text = list.slice(list.startsWith('["') ? 2 : 0, isWhole ? -2 : undefined);
    if (event === PROMPT) return inspection.prompt({ role: "user", content: text.split('", "').at(-1) }, "body");
    if (!isWhole) inspection.damage = "truncated";
    inspection.answer(text, "body", "text");
  },
};
