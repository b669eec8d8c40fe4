/** The AWS distro moves content off spans into one log record for each, and labels it by position, not by meaning. */
import { isObject } from "../../text/json.ts";
import type { Dialect } from "../dialect.ts";
import type { Inspection } from "../inspection.ts";
import { at, label, listOf } from "../payload/data.ts";
import { answerInResult } from "./strands.ts";

const EVENT = "aws.agent.content";
const BLOCKS = /^\[\s*\{/;
const CHAIN_OUTPUT = /^\{\s*"(?:outputs?|kwargs|messages)"/;

export const agentCore: Dialect = {
  events: [EVENT],
  eventOf: (_, body) =>
    ["input", "output"].some((side) => Array.isArray(at(body, side, "messages"))) ? EVENT : undefined,
  role: (_, event) => (event === EVENT ? "agent" : undefined),
  contentBodies: [EVENT],
  read(inspection) {
    const { body } = inspection.record;
    const [inputs = [], outputs = []] = ["input", "output"].map((side) =>
      listOf(at(body, side, "messages")).filter(isObject),
    );
    const call = inputs.length === 1 ? inputs[0]!.content : undefined;
    // A tool's record has its arguments as the one input, and its result as the output. The span names the tool.
    if (isObject(call) && call.role === "tool") {
      return inspection.call({ callId: label(call.id), arguments: call.content }, "body/input/messages/0");
    }
    for (const [index, { role, content }] of outputs.entries()) {
      if (role === "assistant") readOutput(inspection, content, `body/output/messages/${index}`);
    }
    for (const { role, content } of inspection.readsPrompts ? inputs : []) {
      if (role === "user" || role === "unknown")
        inspection.prompt(at(content, "content") ?? content, "body/input/messages");
    }
  },
};

/** Of the maps, those with `content` are earlier turns, and the one with `message` is new. */
function readOutput(inspection: Inspection, content: unknown, source: string): void {
  const written = isObject(content) ? content.message : content;
  const opening = typeof written === "string" ? written.slice(0, 32) : "[{";
  if (CHAIN_OUTPUT.test(opening)) inspection.answer(written, source, "json", { role: "step" });
  else if (!isObject(content) || BLOCKS.test(opening)) inspection.answer(written, source, "either", { role: "model" });
  else inspection.answer(answerInResult(inspection, written as string, source), source, "text");
}
