import { z } from "zod";
import { deliverySettings } from "../../config/blocks.ts";
import { allIgnored, NOT_TUNED } from "../../config/values.ts";
import type { ExporterType } from "../../core/component.ts";
import { SIGNALS } from "../../core/otlp/schema.ts";
import { describeBatch } from "./describe.ts";

const schema = z.strictObject({
  verbosity: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["basic", "normal", "detailed"]))
    .prefault("basic")
    .describe("`basic` prints findings and counts, `normal` also a line a record, `detailed` also the OTLP/JSON."),
  ...deliverySettings({ timeout: "0", consumers: 1 }),
  ...allIgnored(NOT_TUNED, "sampling_initial", "sampling_thereafter", "use_internal_logger", "output_paths"),
});

export const consoleExporter: ExporterType<z.infer<typeof schema>> = {
  kind: "exporter",
  type: "console",
  aliases: ["debug"],
  description: "Prints findings for a person to read, and counts of other telemetry.",
  signals: SIGNALS,
  schema,
  create: ({ verbosity }) => ({
    async send(batch) {
      const text = describeBatch(batch, verbosity);
      // A terminal that has gone does not come back, so a failed write is not retried.
      if (text) await new Promise((resolve) => process.stdout.write(text, resolve));
      return { kind: "accepted" };
    },
  }),
};
