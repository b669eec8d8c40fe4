/** Logfire's wrappers for model clients and the OpenAI Agents SDK, and the `events` key that it shares with Pydantic AI. */
import type { Dialect } from "../dialect.ts";
import type { Inspection } from "../inspection.ts";
import { firstOf } from "../keys.ts";
import { at, listOf } from "../payload/data.ts";

const TEMPLATE = "logfire.msg_template";
const MODEL_CALL =
  /^(?:(?:Chat |Text )?Completion with|Chat completion with|Responses API|Message with|streaming response from)/;
const TOOL_CALL = /^Function: /;
/** The other spans of the Agents SDK name the provider, and call no model. */
const NO_MODEL_CALL = /^(?:Embedding|Agent run: |Task: |Turn |Handoff: |Guardrail |MCP: )/;

export const logfire: Dialect = {
  keys: [TEMPLATE, "request_data", "events"],
  confirms({ attributes }) {
    const template = attributes.string(TEMPLATE) ?? "";
    return (
      MODEL_CALL.test(template) ||
      TOOL_CALL.test(template) ||
      template.startsWith("Embedding") ||
      !!firstOf(attributes, ["gen_ai.*"])
    );
  },
  role({ attributes }) {
    const template = attributes.string(TEMPLATE) ?? "";
    if (NO_MODEL_CALL.test(template)) return "none";
    return MODEL_CALL.test(template) ? "model" : TOOL_CALL.test(template) ? "tool" : undefined;
  },
  answers: { response_data: "messages", response: "json", output: "messages" },
  prompts: ["request_data", "raw_input", "input"],
  tool: { name: ["gen_ai.tool.name", "name"], arguments: ["input"], result: ["output"] },
  content: ["events"],
  read(inspection) {
    if (inspection.readsAnswers && inspection.attributes.has("events")) readEvents(inspection);
  },
};

/** One list holds the input and then the output. A choice has a `message`; the Responses wrapper ends on plain ones. */
function readEvents(inspection: Inspection): void {
  const source = "attributes/events";
  const { value, gap } = inspection.decoder.decodeMessages(inspection.attributes.get("events"));
  const items = listOf(value);
  const choices = items.filter(
    (item) => at(item, "message") !== undefined || at(item, "event.name") === "gen_ai.choice",
  );
  const firstNew = gap ? items.length : items.findLastIndex((item) => at(item, "role") !== "assistant") + 1;
  const answers = choices.length > 0 ? choices : asOneMessage(items.slice(firstNew));
  if (gap) inspection.damage = gap;
  else if (answers.length === 0) inspection.absence ??= { source, gap: "content_not_captured" };
  if (answers.length > 0) inspection.answer(answers, source, "messages");
  if (inspection.readsPrompts) inspection.prompt(items, source);
}

/** The Responses wrapper writes an event for each part, and puts an item that it does not know under `data`. */
function asOneMessage(events: unknown[]): unknown[] {
  if (events.length === 0) return [];
  const content = events.flatMap((event) => listOf(at(event, "data") ?? at(event, "content")));
  return [{ role: "assistant", content, tool_calls: events.flatMap((event) => listOf(at(event, "tool_calls"))) }];
}
