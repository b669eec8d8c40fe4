import { type Dialect, roleTable } from "../dialect.ts";
import { label } from "../payload/data.ts";

const SUBTYPES = roleTable({
  model: ["model"],
  tool: ["tool"],
  none: ["embedder", "retriever", "reranker", "indexer", "prompt"],
});

export const genkit: Dialect = {
  keys: ["genkit:*"],
  role: ({ attributes }) => SUBTYPES.get(label(attributes.get("genkit:metadata:subtype"))) ?? "step",
  answers: { "genkit:output": "json" },
  prompts: ["genkit:input"],
  tool: { name: ["genkit:name"], arguments: ["genkit:input"], result: ["genkit:output"] },
};
