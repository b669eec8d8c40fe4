/** Captures that belong to other projects. They are not part of this repository, and are read where they lie beside it. */
import { existsSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { readerWith, summarize } from "./support/genai-records.ts";
import { recordsOfSample } from "./support/sample-forms.ts";

const SAMPLES = `${import.meta.dirname}/../../shared/samples`;

/** How many different answers, a few words of the last, the tools that ran, and the decisions. */
const VISIBLE: [string, number, string?, string[]?, string[]?][] = [
  ["aws-adot/openai_agents_genai_adot_spans.json", 1, "is 294", ["multiply_numbers"]],
  ["aws-adot/raw_otel_langchain_runtime_logs.json", 2, "How can I help"],
  ["aws-adot/raw_otel_strands_openai_runtime_logs.json", 2, "How can I assist"],
  [
    "claude-code/claude-code-2.1.220.json",
    0,
    undefined,
    ["Bash", "Read", "Write"],
    ["approved Bash toolu_fixture_bash by automatic"],
  ],
  ["claude-code/claude-code-lifecycle-2.1.220.json", 1, "CLAUDE_RESPONSE_MARKER"],
  ["codex/codex-0.142.4.json", 0, undefined, ["exec_command"], ["approved exec_command call_fixture by automatic"]],
  ["google-adk/adk_live_spans.json", 1, "is 555", ["calculator"]],
  ["google-adk/helm_2.json", 1, "specify the namespace"],
  ["google-adk/tempo_export_with_batches.json", 1, "two Helm releases", ["helm_list_releases"]],
  ["langfuse/langgraph-python-2025-08-22.trace.json", 1, "primarily leads"],
  ["langsmith/claude-agent-2025-12-22.trace.json", 2, "check the weather", ["mcp__weather__get_weather"]],
  [
    "microsoft/csharp-agent-with-gemini-2026-03-09.trace.json",
    1,
    "couldn't retrieve",
    ["final_result", "get_custom_report"],
  ],
  ["microsoft/microsoft-agent-2025-12-17.trace.json", 1, "stormy", ["get_weather"]],
  ["openinference/claude_live_spans.json", 3, "New York is 89", ["Agent", "Bash"]],
  [
    "openinference/openai_agents_openinference_live_spans.json",
    2,
    "The result of",
    ["ask_math_specialist", "divide_numbers", "multiply_numbers"],
  ],
  ["openinference/rag_earnings_agent.json", 1, "was $40.1 billion"],
  ["openinference/smol_deep_research_agent.json", 4, "already obtained"],
  ["openinference/smolagents_live_spans.json", 3, "approximately 14 million", ["final_answer", "web_search"]],
  [
    "openllmetry/openai_agents_genai_live_spans.json",
    3,
    "Therefore",
    ["ask_math_specialist", "ask_research_specialist", "lookup_stock_price", "multiply_numbers"],
  ],
  ["otel-genai/autogen_live_spans.json", 0, undefined, ["calculate"]],
  ["other/OPENAI_trace.json", 1, '{"steps"', ["get_current_time", "write_file"]],
  ["pydantic-ai/pydantic-ai-2025-06-06.trace.json", 1, "Langfuse is"],
  [
    "pydantic-ai/pydantic-ai-tools-2025-12-04.trace.json",
    2,
    "too many bugs",
    ["dad_joke", "one_liner", "pun"].map((kind) => `running tool: get_${kind}_suggestion`),
  ],
  ["pydantic-ai/pydantic_ai_live_spans.json", 1, "in Seattle", ["get_weather"]],
  ["vercel-ai/ai-generateObject-doGenerate.json", 1, "Scrambled Eggs"],
  ["vercel-ai/ai-generateText-doGenerate.json", 2, "equals 6"],
  ["vercel-ai/ai-generateText.json", 2, "equals 6"],
  ["vercel-ai/ai-streamText-doStream.json", 1, "TypeScript"],
  [
    "vercel-ai/traces-vercel.lines-5-13.jsonl",
    16,
    "London",
    ["calculator", "precipitation_forecast", "search_knowledge", "temperature_forecast"],
  ],
];

describe.skipIf(!existsSync(SAMPLES))("captures from other projects", () => {
  test.each(VISIBLE)("%s", (file, count, words, tools = [], decisions = []) => {
    const reader = readerWith();
    const records = recordsOfSample(readFileSync(`${SAMPLES}/${file}`, "utf8"), file.endsWith(".jsonl"));
    const seen = records.flatMap((record) => reader.read(record));
    const lines = [...new Set(seen.map(summarize))];

    const answers = lines.filter((line) => line.startsWith("answer: "));
    expect(answers).toHaveLength(count);
    expect(answers.at(-1) ?? "").toContain(words ?? "");
    expect(seen.filter((one) => one.kind === "output" && one.text && one.gap).map(summarize)).toEqual([]);
    const ran = seen.flatMap((one) => (one.kind === "tool_execution" && one.outcome === "executed" ? one.tool : []));
    expect([...new Set(ran)].toSorted()).toEqual(tools);
    expect(seen.filter(({ kind }) => kind === "human_decision").map(summarize)).toEqual(decisions);
  });
});
