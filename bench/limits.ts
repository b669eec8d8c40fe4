/** `npm run bench:limits`: how fast the answer comes, and what memory it takes, for requests at and past the limits. */
import { gzipSync } from "node:zlib";
import { request } from "undici";
import { table } from "../cli/output.ts";
import { DEFAULT_LIMITS, MIB } from "../core/base/limits.ts";
import { codecFor } from "../core/net/compression.ts";
import { toOtlpJson } from "../core/otlp/to-json.ts";
import { encodeAttributes, encodeRequest, encodeResource } from "../core/otlp/write.ts";
import { spanwatch } from "./contenders.ts";
import { loadCorpus } from "./corpus.ts";
import { withRunning } from "./running.ts";
import { RequestMaker, USUAL_SHAPE } from "./requests.ts";
import { VIOLATION } from "./rules.ts";

interface Trial {
  body: () => Buffer | Promise<Buffer>;
  isJson?: boolean;
  encoding?: string;
  /** Sent this many times at once. */
  copies?: number;
}

const LIMIT = DEFAULT_LIMITS.request_bytes;
const NEARLY = LIMIT - MIB;
const SPAN_ATTRIBUTES = 9;
const { texts } = loadCorpus([]);
const usual = new RequestMaker(USUAL_SHAPE, texts);
const full = (): Buffer => Buffer.concat(Array.from({ length: 66 }, () => usual.next(true)));
const of = (records: Uint8Array[]): Buffer => encodeRequest([[encodeResource({}), records]], "bench");
const spanWith = (attributes: Record<string, unknown>): Uint8Array => encodeAttributes(SPAN_ATTRIBUTES, attributes);
const answering = (messages: string): Uint8Array =>
  spanWith({ "gen_ai.operation.name": "chat", "gen_ai.output.messages": messages });
const saying = (content: string): Uint8Array =>
  answering(JSON.stringify([{ role: "assistant", parts: [{ type: "text", content }] }]));
const times = (count: number, record: Uint8Array): Uint8Array[] => Array.from({ length: count }, () => record);
const findings = (length: number): Buffer => of(Array.from({ length }, (_, index) => saying(index + VIOLATION)));
const nested = (depth: number): unknown => (depth === 0 ? 1 : [nested(depth - 1)]);
const bomb = (name: "zstd" | "snappy") => async (): Promise<Buffer> =>
  (await codecFor(name)).compress(Buffer.alloc(4 * LIMIT), 1);

const TRIALS: Record<string, Trial> = {
  "one byte too large": { body: () => Buffer.alloc(LIMIT + 1) },
  "gzip that inflates to 1 GiB": { body: () => gzipSync(Buffer.alloc(1024 * MIB)), encoding: "gzip" },
  "the same, 8 at once": { body: () => gzipSync(Buffer.alloc(1024 * MIB)), encoding: "gzip", copies: 8 },
  "zstd that inflates to 256 MiB": { body: bomb("zstd"), encoding: "zstd" },
  "snappy that inflates to 256 MiB": { body: bomb("snappy"), encoding: "snappy" },
  "a value nested 1,000 deep": { body: () => of([spanWith({ deep: nested(1000) })]) },
  "JSON of 63 MiB of brackets": { body: () => Buffer.alloc(NEARLY, "["), isJson: true },
  "JSON of 63 MiB of empty objects": { body: () => Buffer.alloc(NEARLY, "{},").fill("[", 0, 1), isJson: true },
  "10 million empty spans": { body: () => of(times(10_000_000, new Uint8Array())) },
  "500,000 model calls": { body: () => of(times(500_000, saying("a"))) },
  "63 MiB of noise": { body: () => Buffer.alloc(NEARLY, "\x0a\x02\x12\x00\xff", "latin1") },
  "52 MiB of usual spans": { body: full },
  "52 MiB of usual spans, 8 at once": { body: full, copies: 8 },
  "52 MiB of usual spans, as JSON": {
    body: () => Buffer.from(toOtlpJson({ signal: "traces", bytes: full() })),
    isJson: true,
  },
  "one answer of 63 MiB": { body: () => of([saying(VIOLATION + "a ".repeat(NEARLY / 2))]) },
  "63 MiB of brackets as an answer": { body: () => of([answering("[".repeat(NEARLY))]) },
  "512 answers with 1,000 matches each": {
    body: () => of(Array.from({ length: 512 }, (_, index) => saying(index + VIOLATION.repeat(1000)))),
  },
  "24,000 findings": { body: () => findings(24_000) },
  "90,000 findings": { body: () => findings(90_000) },
};

const rows: (string | number)[][] = [["request", "status", "answer ms", "peak MiB", "next request"]];
for (const [name, { body: make, isJson, encoding = "identity", copies = 1 }] of Object.entries(TRIALS)) {
  const body = await make();
  await withRunning(spanwatch, "http", 10, async ({ port, peakBytes }) => {
    const post = async (bytes: Buffer, headers: Record<string, string>): Promise<number> => {
      const reply = await request(`http://127.0.0.1:${port}/v1/traces`, { method: "POST", headers, body: bytes });
      await reply.body.dump();
      return reply.statusCode;
    };
    const headers = {
      "content-type": isJson ? "application/json" : "application/x-protobuf",
      "content-encoding": encoding,
    };
    const start = performance.now();
    const statuses = await Promise.all(Array.from({ length: copies }, () => post(body, headers)));
    const elapsed = Math.round(performance.now() - start);
    const next = await post(usual.next(false), { "content-type": "application/x-protobuf" });
    rows.push([name, [...new Set(statuses)].join(), elapsed, Math.round(peakBytes() / MIB), String(next)]);
  });
}
console.log(table(rows));
