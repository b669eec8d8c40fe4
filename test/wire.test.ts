/** Recordings of real instrumentation, through the running server and through `scan`. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { recordOf } from "../core/finding/result.ts";
import { scan } from "../tasks/scan/scan.ts";
import { startBackend } from "./support/backend.ts";
import { jsonLines, ROOT } from "./support/cli.ts";
import { deployment } from "./support/deployment.ts";
import { decode, encode, post, postJson, type Signal, withoutOurs } from "./support/otlp.ts";

const RECORDINGS = ["fixtures/wire", "fixtures/recorded"].flatMap((folder) =>
  jsonLines(readFileSync(join(ROOT, folder, "cases.jsonl"), "utf8")).map((recording) => ({
    ...recording,
    files: recording.files.map((file: string) => join(ROOT, folder, file)),
  })),
);
const rules = { out: String.raw`CANARY-OUT-\d{6}`, arg: "CANARY-ARG-", in: "CANARY-IN-", res: "CANARY-RES-" };

function expectRight(recording: any, results: any[]) {
  const findings = results.filter(({ status }) => status === "FINDING");
  expect(findings.map(({ rule_ids, response_sha256 }) => [rule_ids, rule_ids[0] === "out" && response_sha256])).toEqual(
    [
      ...(recording.marker_in_output ? [[["out"], recording.output_sha256[0]]] : []),
      ...(recording.marker_in_tool_arguments ? [[["arg"], false]] : []),
    ],
  );
  const statuses = new Set(results.map(({ status }) => status));
  expect(recording.content === "full" || (statuses.size === 1 && statuses.has("INSUFFICIENT_DATA"))).toBe(true);
  expect(JSON.stringify(results)).not.toContain("CANARY");
}

test("all recordings are here", () => {
  expect(RECORDINGS).toHaveLength(81 + 165);
});

test.each(RECORDINGS)("$id through the server, sent twice", async (recording) => {
  const backend = await startBackend();
  const app = deployment({ backend, rules });
  const { http, drained } = await app.start();
  for (const file of [...recording.files, ...recording.files.toReversed()]) {
    const signal: Signal = file.includes(".logs.") ? "logs" : "traces";
    const bytes = readFileSync(file);
    const isJson = file.endsWith(".json");
    expect((await (isJson ? postJson(http, signal, bytes.toString()) : post(http, signal, bytes))).status).toBe(200);
    await drained();
    const sent = decode(signal, isJson ? encode(signal, JSON.parse(bytes.toString())) : bytes);
    const received = backend.accepted.splice(0).filter((request) => request.signal === signal);
    expect(received.map(({ json }) => withoutOurs(json))).toEqual([withoutOurs(sent)]);
  }
  expectRight(
    recording,
    app.events().map(({ body }) => body),
  );
});

test.each(RECORDINGS)("$id through scan, in either order", async (recording) => {
  const config = deployment({ rules }).config();
  for (const files of [recording.files, recording.files.toReversed()]) {
    const results = [];
    for await (const event of scan(config, files)) {
      expect(event.kind).not.toBe("problem");
      if (event.kind === "inspected") results.push(...event.records.flatMap((record) => record.results));
    }
    const records = results.filter(({ isRepeat }) => !isRepeat).map(recordOf);
    expectRight(recording, records);
    // Logfire puts a stream's text on a span that nothing joins to the request's.
    const isWhole =
      recording.content === "full" && !recording.has_gap && !/^logfire-openai(?:-format1)?\/stream$/.test(recording.id);
    expect(records.some(({ status }) => status === "INSUFFICIENT_DATA")).toBe(!isWhole);
  }
});
