/** Logfire exports a copy of each span when it starts. The span itself follows. */
import type { Dialect } from "../dialect.ts";

export const pendingSpan: Dialect = {
  keys: ["logfire.span_type"],
  confirms: ({ attributes }) => attributes.get("logfire.span_type") === "pending_span",
  role: () => "none",
};
