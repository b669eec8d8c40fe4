import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, runProgram, scratch } from "../test/support/cli.ts";

test("the linter refuses an import that runs up or sideways", async () => {
  const directory = scratch();
  const imports = {
    "service/down.ts": "../core/otlp/view.ts",
    "exporters/file/own.ts": "./line-file.ts",
    "core/otlp/up.ts": "../genai/reader.ts",
    "config/up.ts": "../service/registry.ts",
    "exporters/file/sideways.ts": "../console/index.ts",
    "stray/outside.ts": "../core/base/log.ts",
  };
  for (const [file, target] of Object.entries(imports)) {
    mkdirSync(dirname(join(directory, file)), { recursive: true });
    writeFileSync(join(directory, file), `export * from "${target}";\n`);
  }
  for (const file of [".oxlintrc.json", "lint/layers.js", "package.json"])
    cpSync(join(ROOT, file), join(directory, file));
  const oxlint = join(ROOT, "node_modules/oxlint/bin/oxlint");
  const { stdout } = await runProgram(process.execPath, [oxlint, "--format", "unix"], { cwd: directory });
  expect(stdout.match(/^[^:\n]+(?=:.*import-order)/gm)?.sort()).toEqual(Object.keys(imports).slice(2).sort());
});
