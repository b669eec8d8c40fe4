import { writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { recordOf } from "../core/finding/result.ts";
import { jsonDocuments } from "../core/text/json-documents.ts";
import { scan } from "../tasks/scan/scan.ts";
import { jsonLines, spanwatch } from "./support/cli.ts";
import { deployment } from "./support/deployment.ts";
import { chatSpan, choiceLog, encode, logs, messages, span, traces } from "./support/otlp.ts";

const FLAGGED = chatSpan(
  'He said "SECRET-1" {é}',
  {},
  { traceId: "000102030405060708090a0b0c0d0e0f", spanId: "0001020304050607" },
);
const CLEAN = chatSpan("Fine.");
const REQUESTS = [traces([FLAGGED]), traces([CLEAN])];
const LINES = REQUESTS.map((request) => JSON.stringify(request));
const PROTOBUF = Buffer.concat(REQUESTS.map((request) => encode("traces", request)));
const prefixed = (bytes: Buffer) => Buffer.concat([Buffer.from([0, 0, bytes.length >> 8, bytes.length & 255]), bytes]);

function setUp(config = {}) {
  const app = deployment({ config });
  let count = 0;
  const save = (content: string | Buffer) => {
    const path = app.path(`input-${++count}`);
    writeFileSync(path, content);
    return path;
  };
  const read = async (...contents: (string | Buffer)[]) => {
    const found = { results: [] as any[], problems: [] as string[] };
    for await (const event of scan(app.config(), contents.map(save))) {
      if (event.kind === "problem") found.problems.push(event.message.replace(/^.*input-\d+/, ""));
      if (event.kind === "inspected")
        found.results.push(...event.records.flatMap(({ results }) => results.map(recordOf)));
    }
    return found;
  };
  const run = (contents: (string | Buffer)[], ...options: string[]) =>
    spanwatch(["scan", ...app.configArgs, ...options, ...contents.map(save)]);
  return { app, read, run };
}

const base64 = (hex: string) => Buffer.from(hex, "hex").toString("base64");
const tempo = REQUESTS.map(({ resourceSpans: [group] }) => ({
  resource: group!.resource,
  instrumentationLibrarySpans: group!.scopeSpans.map(({ scope, spans }) => ({
    instrumentationLibrary: scope,
    spans: spans.map((one: any) => ({
      ...one,
      traceId: base64(one.traceId),
      spanId: base64(one.spanId),
      kind: "SPAN_KIND_CLIENT",
    })),
  })),
}));
const jaeger = [FLAGGED, CLEAN].map(({ traceId, spanId, attributes }) => ({
  processes: { p1: { serviceName: "app", tags: null } },
  spans: [
    {
      traceID: traceId.replace(/^0+/, ""),
      spanID: spanId.replace(/^0+/, ""),
      processID: "p1",
      startTime: 1790000000123456,
      duration: 1000000,
      tags: [
        ...attributes.map(({ key, value }: any) => ({ key, type: "string", value: value.stringValue })),
        { key: "n", type: "int64", value: 5 },
      ],
    },
  ],
}));
const merged = { resourceSpans: REQUESTS.flatMap(({ resourceSpans }) => resourceSpans) };

test.each(
  Object.entries({
    "JSON lines": `${LINES.join("\n")}\n`,
    "CRLF, blank lines and a byte order mark": `\uFEFF\r\n${LINES.join("\r\n\r\n")}\r\n`,
    "a first line that is blank": `\n${LINES.join("\n")}`,
    "files with byte order marks, joined": LINES.map((line) => `\uFEFF${line}`).join("\n"),
    "pretty-printed requests": REQUESTS.map((request) => JSON.stringify(request, null, 2)).join("\n"),
    "a pretty-printed array": JSON.stringify(REQUESTS, null, "\t"),
    "a line, then a pretty-printed request": `${LINES[0]}\n${JSON.stringify(REQUESTS[1], null, 1)}`,
    "gzipped lines": gzipSync(LINES.join("\n")),
    "gzipped protobuf": gzipSync(PROTOBUF),
    "the file exporter's protobuf": Buffer.concat(REQUESTS.map((request) => prefixed(encode("traces", request)))),
    "Tempo's download": JSON.stringify({ batches: tempo }),
    "Tempo's API v2": JSON.stringify({ trace: merged }),
    "Jaeger's download": JSON.stringify({ data: jaeger, errors: null }),
    "Jaeger's API v3": JSON.stringify({ result: merged }),
  }),
)("%s gives what raw protobuf gives", async (_, content) => {
  const { read } = setUp();
  const expected = await read(PROTOBUF);
  expect(expected).toMatchObject({
    problems: [],
    results: [{ status: "FINDING", trace_id: FLAGGED.traceId }, { status: "NO_FINDING" }],
  });
  expect(await read(content)).toEqual(expected);
});

test("JSON and protobuf give equal results for any answer, of either signal", async () => {
  const { read } = setUp();
  const piece = fc.oneof(
    fc.string({ unit: "binary", maxLength: 8 }),
    fc.constantFrom("SECRET-12", '"', "\\", "\n", "ＳＥＣＲＥＴ-１", "[", "{"),
  );
  const property = fc.asyncProperty(fc.array(piece), fc.boolean(), async (pieces, isLog) => {
    const answer = pieces.join("");
    const request = isLog ? logs([choiceLog(answer, FLAGGED)]) : traces([chatSpan(answer)]);
    const fromJson = await read(JSON.stringify(request));
    expect(fromJson.results).toHaveLength(1);
    expect(await read(encode(isLog ? "logs" : "traces", request))).toEqual(fromJson);
  });
  await fc.assert(property, { seed: 11, numRuns: 60 });
});

test("a stream of JSON is split the same wherever its chunks end", async () => {
  const object = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3 }), { maxKeys: 3 });
  const property = fc.asyncProperty(
    fc.array(fc.tuple(object, fc.nat(2))),
    fc.integer({ min: 1, max: 40 }),
    async (objects, size) => {
      const texts = objects.map(([value, indent]) => JSON.stringify(value, null, indent));
      const bytes = Buffer.from(texts.join("\n"));
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
        bytes.subarray(index * size, (index + 1) * size),
      );
      const found = [];
      for await (const document of jsonDocuments(chunks, Infinity))
        found.push("bytes" in document ? document.bytes.toString() : document);
      expect(found).toEqual(texts);
    },
  );
  await fc.assert(property, { seed: 5, numRuns: 200 });
});

describe("damage is named, and the rest is still scanned", () => {
  test("a line cut at any offset", async () => {
    const { read } = setUp();
    for (let length = 1; length < LINES[1]!.length; length += 3) {
      const { results, problems } = await read([LINES[1], LINES[1]!.slice(0, length), LINES[0]].join("\n"));
      expect([results.map(({ status }) => status), problems]).toEqual([
        ["NO_FINDING", "FINDING"],
        [expect.stringMatching(/^:2: .*cut off/)],
      ]);
    }
  });

  test.each([
    ["a line of other text", `2027-01-04 started\n${LINES[0]}`, ":1: expected a JSON object"],
    ["a comma too many", `${LINES[0]}\n{\n"resourceSpans": [],\n}`, ":4:1: not valid JSON: expected a key"],
    ["a first line cut where a value follows", `{"resourceSpans":[\r\n\r\n${LINES[0]}\r\n`, ":1: the JSON is cut off"],
    [
      "a broken span from Jaeger",
      JSON.stringify({ data: [{ traceID: "1", spans: [{ spanID: null }, ...jaeger[0]!.spans] }] }),
      "1 broken record",
    ],
    ["other JSON", `${LINES[0]}\n{"hello":1}`, ":2: is not OTLP/JSON"],
    ["a broken record", JSON.stringify(traces([{ spanId: "?" }, FLAGGED])), "1 broken record(s) left out: spanId"],
    ["cut protobuf", PROTOBUF.subarray(0, -5), "is cut off"],
    ["cut gzip", gzipSync(`${LINES[0]}\n${" ".repeat(3_000_000)}`).subarray(0, -4), "the gzip data is damaged"],
    [
      "an object past the limit",
      `${JSON.stringify(traces([span({ long: "x".repeat(2000) })]))}\n${LINES[0]}`,
      "service.limits.request_bytes",
    ],
  ])("%s", async (_, content, problem) => {
    const { results, problems } = await setUp({ service: { limits: { request_bytes: 1500 } } }).read(content);
    expect([results.map(({ status }) => status), problems]).toEqual([["FINDING"], [expect.stringContaining(problem)]]);
  });

  test.each([
    [Buffer.from(`\uFEFF${LINES[0]}`, "utf16le"), "UTF-16"],
    [Buffer.from("28b52ffd0000010000", "hex"), "zstd"],
    [Buffer.from("89504e470d0a1a0a0000", "hex"), "neither OTLP protobuf nor JSON"],
    [Buffer.alloc(4096), "neither OTLP protobuf nor JSON"],
    ["\n", "is empty"],
  ])("a file of another kind: %#", async (content, problem) => {
    expect(await setUp().read(content)).toEqual({ results: [], problems: [expect.stringContaining(problem)] });
  });
});

test("a team's own attribute names are read once they are mapped", async () => {
  const request = JSON.stringify(traces([span({ "acme.reply": "SECRET-1", "acme.question": "SECRET-2" })]));
  expect((await setUp().read(request)).results).toEqual([]);
  const mapped = setUp({ service: { genai: { mappings: [{ output: "acme.reply", user_turn: "acme.question" }] } } });
  expect((await mapped.read(request)).results).toMatchObject([{ status: "FINDING", matches: [{ start: 0, end: 8 }] }]);
});

describe("the command", () => {
  const UNSEEN = JSON.stringify(traces([chatSpan(undefined)], "blog\x1b[2J"));

  test("exits 1 on a finding, else 3 on an error, else 2 on insufficient data, else 0", async () => {
    const { run, app } = setUp();
    const inputs = [[LINES[0]!, "{", UNSEEN], ["{", UNSEEN], [LINES[1]!, UNSEEN], [LINES[1]!]];
    expect(await Promise.all(inputs.map(async (contents) => (await run(contents)).code))).toEqual([1, 3, 2, 0]);
    expect(await spanwatch(["scan", ...app.configArgs, app.path("absent")])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("no such file"),
    });
  });

  test("ends with a table by service, and names the switch for content capture", async () => {
    const { stdout } = await setUp().run([PROTOBUF, UNSEEN]);
    expect(stdout).toMatch(/^FINDING \[high\] output_rules: /);
    expect(stdout).toMatch(/^app +output_rules +1 +1 +0$/m);
    expect(stdout).toMatch(/^blog\\u001b\[2J +output_rules +0 +0 +1 +content_not_captured \(1\)$/m);
    expect(stdout).toContain("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
    expect(stdout).not.toMatch(/SECRET|\x1b/);
  });

  test("prints one result a line with --json, from standard input too, and a repeat once", async () => {
    const { app } = setUp();
    const parent = span(
      { "gen_ai.operation.name": "invoke_agent", "gen_ai.output.messages": messages('He said "SECRET-1" {é}') },
      { traceId: FLAGGED.traceId },
    );
    const input = [...LINES, JSON.stringify(traces([parent]))].join("\n");
    const { stdout } = await spanwatch(["scan", ...app.configArgs, "--json", "-"], { input });
    expect(jsonLines(stdout)).toMatchObject([
      { detector: "output_rules", status: "FINDING", trace_id: FLAGGED.traceId, span_id: FLAGGED.spanId },
      { detector: "output_rules", status: "NO_FINDING", trace_id: CLEAN.traceId, span_id: CLEAN.spanId },
    ]);
  });
});
