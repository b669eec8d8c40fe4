import type { Dialect } from "../dialect.ts";
import { agentCore } from "./agentcore.ts";
import { claudeCode } from "./claude-code.ts";
import { codex } from "./codex.ts";
import { evidence } from "./evidence.ts";
import { flue } from "./flue.ts";
import { geminiCli } from "./gemini-cli.ts";
import { genkit } from "./genkit.ts";
import { googleAdk } from "./google-adk.ts";
import { langfuse } from "./langfuse.ts";
import { langGraph } from "./langgraph.ts";
import { langSmith } from "./langsmith.ts";
import { liteLlm } from "./litellm.ts";
import { liveKit } from "./livekit.ts";
import { logfire } from "./logfire.ts";
import { type AttributeMapping, mapped } from "./mapped.ts";
import { mlflow } from "./mlflow.ts";
import { openInference } from "./openinference.ts";
import { openLit } from "./openlit.ts";
import { openLlmetry } from "./openllmetry.ts";
import { otelEvents } from "./otel-events.ts";
import { otel } from "./otel.ts";
import { pendingSpan } from "./pending-span.ts";
import { pydanticAi } from "./pydantic-ai.ts";
import { semanticKernel } from "./semantic-kernel.ts";
import { springAi } from "./spring-ai.ts";
import { strands } from "./strands.ts";
import { unlabelled } from "./unlabelled.ts";
import { vercel } from "./vercel.ts";

/** The more specific come first: the first to know a record's role or capture switch decides. At most 32. */
export function dialectsWith(mappings: readonly AttributeMapping[]): Dialect[] {
  return [
    pendingSpan,
    claudeCode,
    codex,
    geminiCli,
    agentCore,
    springAi,
    semanticKernel,
    pydanticAi,
    logfire,
    googleAdk,
    strands,
    vercel,
    langSmith,
    openInference,
    langfuse,
    mlflow,
    liteLlm,
    openLit,
    openLlmetry,
    langGraph,
    genkit,
    liveKit,
    flue,
    otelEvents,
    otel,
    mapped(mappings),
    unlabelled,
    evidence,
  ];
}
