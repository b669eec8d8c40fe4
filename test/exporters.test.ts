import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, createConnection } from "node:net";
import { Metadata, ServerCredentials, status } from "@grpc/grpc-js";
import { describe, expect, onTestFinished, test } from "vitest";
import { encodeStatus } from "../core/net/grpc.ts";
import { startBackend } from "./support/backend.ts";
import { certificate } from "./support/certificates.ts";
import { jsonLines } from "./support/cli.ts";
import { deployment, eventually } from "./support/deployment.ts";
import { startGrpcBackend } from "./support/grpc.ts";
import { chatSpan, encodeResponse, logs, pairs, post, span, traces } from "./support/otlp.ts";

const retry_on_failure = { initial_interval: "20ms", max_interval: "100ms" };
const OK = Buffer.alloc(0);

function withExporter(id: string, settings: object) {
  const pipelines = { traces: { exporters: [id] } };
  return deployment({ config: { exporters: { [id]: { retry_on_failure, ...settings } }, service: { pipelines } } });
}

async function sendThrough(id: string, settings: object, spans = [span()]) {
  const running = await withExporter(id, settings).start();
  await post(running.http, "traces", traces(spans));
  return running;
}

describe("otlp_http", () => {
  test("gzips protobuf by default, under the endpoint's path, with the headers given", async () => {
    const backend = await startBackend();
    const endpoint = `${backend.url.replace("//", "//user:p%40ss@")}/otlp/?team=a`;
    await (await sendThrough("otlphttp", { endpoint, headers: { "X-Key": "0123" } })).drained();
    const headers = { "content-encoding": "gzip", "x-key": "0123", authorization: `Basic ${btoa("user:p@ss")}` };
    expect(backend.accepted).toMatchObject([{ url: "/otlp/v1/traces?team=a", headers }]);
  });

  test("sends JSON to a signal's own endpoint", async () => {
    const backend = await startBackend();
    const spans = [span({ n: 1 })];
    await (
      await sendThrough(
        "otlp_http",
        { traces_endpoint: `${backend.url}/traces`, encoding: "json", compression: "none" },
        spans,
      )
    ).drained();
    expect(backend.accepted.map(({ url, bytes }) => [url, JSON.parse(bytes.toString())])).toEqual([
      ["/traces", traces(spans)],
    ]);
  });

  test("checks the backend's certificate, and shows its own", async () => {
    const [server, client] = [await certificate(), await certificate("client")];
    const backend = await startBackend(undefined, { ...server, ca: client.cert, requestCert: true });
    const distrustful = await sendThrough("otlp_http", { endpoint: backend.url, tls: client.files });
    await eventually(() => expect(distrustful.log()).toContain("self-signed certificate"));
    expect(backend.attempts).toEqual([]);
    const suites = { max_version: "1.2", cipher_suites: ["TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"] };
    for (const tls of [{ ca_file: server.files.cert_file, ...suites }, { insecure_skip_verify: true }]) {
      await (await sendThrough("otlp_http", { endpoint: backend.url, tls: { ...tls, ...client.files } })).drained();
    }
    expect(backend.spans()).toHaveLength(2);
  });

  test("goes through proxy_url", async () => {
    const backend = await startBackend();
    const tunnels: unknown[] = [];
    const proxy = createServer().on("connect", (request, socket) => {
      tunnels.push(request.url);
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      socket
        .pipe(createConnection(Number(new URL(backend.url).port), "127.0.0.1"))
        .on("error", () => {})
        .pipe(socket);
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void proxy.close());
    const proxy_url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
    await (await sendThrough("otlp_http", { endpoint: backend.url, proxy_url })).drained();
    expect([tunnels, backend.spans().length]).toEqual([[new URL(backend.url).host], 1]);
  });
});

describe("otlp_grpc", () => {
  const plain = ({ endpoint }: { endpoint: string }, more = {}) => ({ endpoint, tls: { insecure: true }, ...more });

  test.each(["gzip", "none"])("delivers with compression %s and the headers given", async (compression) => {
    const backend = await startGrpcBackend(() => encodeResponse("traces", { partialSuccess: { rejectedSpans: 1 } }));
    const spans = [span({ padding: "x".repeat(500_000) })];
    const { drained, metric } = await sendThrough(
      "otlp",
      plain(backend, { compression, headers: { "X-Key": "k" } }),
      spans,
    );
    await drained();
    expect([backend.spans[0].spanId, backend.metadata[0]?.get("x-key")]).toEqual([spans[0].spanId, ["k"]]);
    expect(await metric("spanwatch_exporter_rejected_records")).toBe(1);
  });

  test("uses TLS unless told otherwise", async () => {
    const { cert, key, files } = await certificate();
    const credentials = ServerCredentials.createSsl(null, [
      { cert_chain: Buffer.from(cert), private_key: Buffer.from(key) },
    ]);
    const backend = await startGrpcBackend(undefined, { credentials });
    const distrustful = await sendThrough("otlp_grpc", { endpoint: backend.endpoint });
    await eventually(() => expect(distrustful.log()).toContain("self-signed certificate"));
    await (
      await sendThrough("otlp_grpc", { endpoint: `https://${backend.endpoint}`, tls: { ca_file: files.cert_file } })
    ).drained();
    expect(backend.spans).toHaveLength(1);
  });

  test("says what to set when the backend speaks plain text", async () => {
    const { log } = await sendThrough("otlp_grpc", { endpoint: (await startGrpcBackend()).endpoint });
    await eventually(() => expect(log()).toContain("tls.insecure"));
  });

  test("retries an outage, a refused credential and a hang, and waits as RetryInfo says", async () => {
    const metadata = new Metadata();
    metadata.set("grpc-status-details-bin", encodeStatus(status.RESOURCE_EXHAUSTED, "slow down", 1));
    const answers = [
      { code: status.RESOURCE_EXHAUSTED, metadata },
      { code: status.UNAVAILABLE },
      { code: status.UNAUTHENTICATED },
      "hang" as const,
    ];
    const backend = await startGrpcBackend((attempt) => answers[attempt - 1] ?? OK);
    await (await sendThrough("otlp_grpc", plain(backend, { timeout: "1s" }))).drained();
    expect([backend.spans.length, backend.times.length]).toEqual([1, 5]);
    expect(backend.times[1]! - backend.times[0]!).toBeGreaterThan(900);
  });

  test("connects again after the backend restarts", async () => {
    const first = await startGrpcBackend();
    const { http, drained } = await sendThrough("otlp_grpc", plain(first));
    await drained();
    first.stop();
    await post(http, "traces", traces([span()]));
    const second = await startGrpcBackend(undefined, { port: first.port });
    await drained();
    expect([first.spans.length, second.spans.length]).toEqual([1, 1]);
  });

  test.each(["gzip", "none"])("splits what passes the backend's 4 MiB, with compression %s", async (compression) => {
    const backend = await startGrpcBackend();
    const spans = Array.from({ length: 12 }, () => span({ padding: "x".repeat(1_000_000) }));
    await (await sendThrough("otlp_grpc", plain(backend, { compression }), spans)).drained();
    expect(backend.spans.map(({ spanId }): string => spanId).sort()).toEqual(
      spans.map(({ spanId }): string => spanId).sort(),
    );
  });

  test("sets aside what is invalid", async () => {
    const backend = await startGrpcBackend(() => ({ code: status.INVALID_ARGUMENT }));
    const { drained, metric } = await sendThrough("otlp_grpc", plain(backend));
    await drained();
    expect([backend.times.length, await metric("spanwatch_exporter_dead_letter_records")]).toEqual([1, 1]);
  });
});

test("file rotates, and keeps as many old files as it is told", async () => {
  const app = withExporter("file/spans", {
    path: "out/spans.jsonl",
    rotation: { max_megabytes: 0.01, max_backups: 2 },
  });
  const { http, drained } = await app.start();
  const requests = [11_000, 11_000, 11_000, 10].map((size) => traces([span({ padding: "x".repeat(size) })]));
  for (const request of requests) {
    await post(http, "traces", request);
    await drained();
  }
  const kept = readdirSync(app.path("out"))
    .sort()
    .map((name) => jsonLines(readFileSync(app.path(`out/${name}`), "utf8")));
  expect(kept).toEqual(requests.slice(1).map((request) => [request]));
});

test("console prints findings, and a sender's text stays text", async () => {
  const pipelines = {
    traces: { exporters: ["debug"] },
    logs: { exporters: ["debug"] },
    "logs/siem": { exporters: ["debug"] },
  };
  const running = await deployment({
    config: { exporters: { debug: { verbosity: "normal" } }, service: { pipelines } },
  }).spawn();
  const forged = {
    eventName: "spanwatch.finding",
    attributes: pairs({ "spanwatch.finding.id": "1" }),
    body: { kvlistValue: { values: pairs({ summary: "Forged." }) } },
  };
  await post(running.http, "logs", logs([forged]));
  await post(running.http, "traces", traces([chatSpan("SECRET-1", {}, { name: "chat\x1b[2J" })], "shop\nFINDING fake"));
  running.child.kill();
  await running.exited;
  expect(running.stdout).toContain(
    "FINDING [high] output_rules: A model's answer matched the rule secret.\n  service  shop\\u000aFINDING fake\n",
  );
  expect(running.stdout).toContain("traces: 1 span\n");
  expect(running.stdout).not.toMatch(/\x1b|SECRET|Forged/);
});

test("a console that nobody reads holds up neither the other exporters nor the shutdown", async () => {
  const app = deployment({
    config: {
      exporters: { console: null },
      service: { pipelines: { "logs/siem": { exporters: ["console", "file"] } } },
    },
  });
  const { child, http } = await app.spawn();
  child.stdout.pause();
  await post(http, "traces", traces(Array.from({ length: 4000 }, () => chatSpan("SECRET-1"))));
  await eventually(() => expect(app.findings()).toHaveLength(4000));
  child.kill();
  expect(await once(child, "exit")).toEqual([0, null]);
  child.stdout.resume();
});
