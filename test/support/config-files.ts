import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Config } from "../../config/load.ts";
import { UserError } from "../../core/base/errors.ts";
import { readConfig } from "../../tasks/run.ts";
import { scratch } from "./cli.ts";

export const BASE = `receivers:
  otlp:
    protocols:
      grpc:
exporters:
  otlphttp:
    endpoint: http://localhost:14318
service:
  pipelines:
    traces: { receivers: [otlp], exporters: [otlphttp] }
`;

/** Settings of the exporter in `BASE`. They start on line 3. */
export const inExporter = (yaml: string) => `exporters:\n  otlphttp:\n    ${yaml.replaceAll("\n", "\n    ")}`;

/** Writes files into a scratch folder, and returns the path of a name in it. */
export function folderWith(files: Record<string, string | Buffer>) {
  const directory = scratch();
  const path = (name: string) => join(directory, name);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), content, { mode: 0o644 });
  }
  return path;
}

/** Loads `yaml` as the file `my.yaml`, merged over `BASE`. */
export function loadOver(yaml: string | Buffer, files: Record<string, string> = {}) {
  const path = folderWith({ "base.yaml": BASE, "my.yaml": yaml, ...files });
  return { path, ...readConfig({ config: [path("base.yaml"), path("my.yaml")] }) };
}

export const exporterOf = (config: Config, id = "otlphttp"): any => config.exporters.get(id)?.settings;

export const withoutFolders = (text: string) => text.replaceAll(/\S*spanwatch-test-\w+\//g, "");

/** The message of the mistake that `job` reports, with file names in place of paths. */
export function mistakeOf(job: () => unknown) {
  try {
    job();
  } catch (error) {
    if (error instanceof UserError) return withoutFolders(error.message);
    throw error;
  }
  throw new Error("no mistake was reported");
}
