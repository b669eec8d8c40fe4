import type { Dialect } from "../dialect.ts";
import { firstOf } from "../keys.ts";

export const flue: Dialect = {
  keys: ["flue.turn.input", "flue.turn.output", "flue.tool.*"],
  role: ({ attributes }) => (firstOf(attributes, ["flue.tool.*"]) ? "tool" : "model"),
  answers: { "flue.turn.output": "either" },
  prompts: ["flue.turn.input"],
  tool: { name: ["flue.tool.name"], arguments: ["flue.tool.arguments"], result: ["flue.tool.result"] },
};
