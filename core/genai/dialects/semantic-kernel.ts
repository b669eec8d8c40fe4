/** Semantic Kernel writes the OpenTelemetry events. Its ordinary log lines quote arguments and results. */
import type { Dialect } from "../dialect.ts";

const EVENT = "semantic_kernel.function";
const QUOTING_LINE =
  /^(?:Function (?:\S{1,256} )?(?:arguments|result):|Calling \S{1,256} function with args:|Rendered prompt:)/;

export const semanticKernel: Dialect = {
  events: [EVENT],
  eventOf: (_, body) => (typeof body === "string" && QUOTING_LINE.test(body) ? EVENT : undefined),
  content: ["Arguments", "Result", "RenderedPrompt"],
  contentBodies: [EVENT],
};
