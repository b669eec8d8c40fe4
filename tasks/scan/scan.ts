import { statSync } from "node:fs";
import type { Config } from "../../config/load.ts";
import { UserError } from "../../core/base/errors.ts";
import { systemReason } from "../../core/base/files.ts";
import { DEFAULT_TENANT, type Inspected, Runner } from "../../core/detect/runner.ts";
import { NO_MARKS } from "../../core/state/marks.ts";
import { createDetector, genAiSettings } from "../../service/assemble.ts";
import { telemetryIn } from "./read.ts";

export type ScanEvent =
  | { kind: "inspected"; records: Inspected[] }
  /** A part of a file that could not be read. The rest is still scanned. */
  | { kind: "problem"; message: string }
  | { kind: "progress"; records: number; bytesRead: number; totalBytes: number };

/** Records without text wait for it to turn up in a later file. This many do, at most. */
const MOST_OPEN_RECORDS = 50_000;

/** Runs the config's detectors over saved telemetry, as one body, with no server and no lasting state. */
export async function* scan(config: Config, paths: readonly string[]): AsyncGenerator<ScanEvent> {
  const used = new Set(config.pipelines.flatMap(({ processors }) => processors));
  const detectors = [...used].filter((type) => type.kind === "detector").map((type) => createDetector(type, config));
  if (detectors.length === 0)
    throw new UserError("no pipeline of the config has a detector, so there is nothing to scan with");
  const totalBytes = paths.map(sizeOf).reduce((sum, size) => sum + size, 0);

  // The limit on results guards a server's memory. Here they are printed as they come.
  const limits = { ...config.service.limits, request_results: Infinity };
  const run = new Runner({ detectors, genai: genAiSettings(config), limits, marks: NO_MARKS }).begin(0);
  const progress = { kind: "progress" as const, records: 0, bytesRead: 0, totalBytes };
  for (const path of paths) {
    for await (const item of telemetryIn(path, limits, (bytes) => (progress.bytesRead += bytes))) {
      if (typeof item === "string") {
        yield { kind: "problem", message: item };
        continue;
      }
      const closed = run.inspect(item, DEFAULT_TENANT, detectors).filter(({ isOpen }) => !isOpen);
      yield { kind: "inspected", records: [...closed, ...run.settle(MOST_OPEN_RECORDS)] };
      if (item.signal !== "metrics") progress.records += item.records;
      yield progress;
    }
  }
  yield { kind: "inspected", records: run.settle() };
}

function sizeOf(path: string): number {
  if (path === "-") return 0;
  try {
    const stats = statSync(path);
    if (!stats.isDirectory()) return stats.size;
  } catch (cause) {
    throw new UserError(`${path}: cannot be read: ${systemReason(cause)}`, { cause });
  }
  throw new UserError(`${path}: is a folder; name the files in it, such as ${path.replace(/\/$/, "")}/*`);
}
