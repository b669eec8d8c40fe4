import { z } from "zod";
import { deliverySettings } from "../../config/blocks.ts";
import { allIgnored, ignored, path } from "../../config/values.ts";
import type { ExporterType } from "../../core/component.ts";
import { SIGNALS } from "../../core/otlp/schema.ts";
import { toOtlpJson } from "../../core/otlp/to-json.ts";
import { LineFile } from "./line-file.ts";

const schema = z.strictObject({
  path: path.describe("The file. Its folder is created."),
  format: z.literal("json").optional().describe("Only `json`."),
  rotation: z
    .strictObject({
      max_megabytes: z.number().positive().default(100).describe("The size at which the file is set aside."),
      max_backups: z.int().min(0).default(100).describe("How many such files are kept. 0 keeps all."),
      max_days: z.int().min(0).default(0).describe("For how long. 0 is for ever."),
      localtime: ignored("has no effect: the names of old files are in UTC"),
    })
    .optional(),
  ...deliverySettings({ timeout: "0", consumers: 1 }),
  ...allIgnored(
    "has no effect: each line is appended and synced at once",
    "append",
    "flush_interval",
    "create_directory",
  ),
});

export const file: ExporterType<z.infer<typeof schema>> = {
  kind: "exporter",
  type: "file",
  description: "Appends OTLP/JSON lines to a file.",
  signals: SIGNALS,
  schema,
  create(settings) {
    const lines = new LineFile(settings.path, settings.rotation);
    return {
      async send(batch) {
        await lines.append(toOtlpJson(batch));
        return { kind: "accepted" };
      },
    };
  },
};
