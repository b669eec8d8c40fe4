import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startBackend } from "./support/backend.ts";
import { jsonLines, ROOT } from "./support/cli.ts";
import { deployment } from "./support/deployment.ts";
import {
  anyValue,
  chatSpan,
  field,
  logs,
  pairs,
  post,
  postJson,
  requestOf,
  span,
  spanBytes,
  traces,
} from "./support/otlp.ts";

const TOKEN_KEY = "spanwatch.evidence.approval.token";
const MARKER = /\[masked approval token [\da-f]{16}\]/;

function jwt(claims: object) {
  const parts = [JSON.stringify({ alg: "EdDSA", kid: "k1" }), JSON.stringify(claims), randomBytes(64)];
  return parts.map((part) => Buffer.from(part).toString("base64url")).join(".");
}
const approvalToken = () => jwt({ iss: "gate", jti: "1", challenge_id: "c1", action_sha256: "0".repeat(64) });

/** With no detector anywhere. */
async function forwarding() {
  const backend = await startBackend();
  const app = deployment({
    backend,
    config: { service: { pipelines: { traces: { processors: [] }, logs: { processors: [] } } } },
  });
  const started = await app.start();
  const everything = async () => {
    await started.drained();
    return Buffer.concat([
      ...backend.attempts.map(({ bytes }) => bytes),
      readFileSync(app.path("data/store.mdb")),
    ]).toString("latin1");
  };
  return { backend, ...started, everything };
}

describe("an approval token", () => {
  test.each([
    ["a JWT", approvalToken()],
    ["a JWT with other claims", jwt({ sub: "someone" })],
    ["opaque text", randomBytes(24).toString("hex")],
  ])("that is %s reaches neither disk nor backend from any place in its request", async (_, token) => {
    const { http, backend, everything } = await forwarding();
    const attributes = pairs({ copy: `Bearer ${token}`, nested: [{ deep: Buffer.from(token) }], [token]: 1 });
    const one = span(
      { [TOKEN_KEY]: token, "gen_ai.tool.call.arguments": JSON.stringify({ approval: token, café: "é" }) },
      {
        name: `run ${token}`,
        traceState: token,
        status: { message: `bad.${token}.` },
        events: [{ name: "e", attributes }],
        links: [{ attributes }],
      },
    );
    await post(http, "traces", {
      resourceSpans: [{ resource: { attributes }, scopeSpans: [{ scope: { attributes }, spans: [one] }] }],
    });
    expect(await everything()).not.toContain(token.slice(-20));
    const received = backend.spans()[0];
    const marker = received.attributes[TOKEN_KEY];
    expect(marker).toMatch(MARKER);
    expect([received.status.message, JSON.parse(received.attributes["gen_ai.tool.call.arguments"])]).toEqual([
      `bad.${marker}.`,
      { approval: marker, café: "é" },
    ]);
  });

  test("is known by its claims in a log line, a metric and a field of a later OTLP, and when cut", async () => {
    const { http, backend, everything } = await forwarding();
    const [token, session] = [approvalToken(), jwt({ sub: "someone" })];
    await postJson(
      http,
      "logs",
      logs([{ body: anyValue(`got ${token} and ${session}`) }, { body: anyValue(token.slice(0, -95)) }]),
    );
    await post(http, "metrics", {
      resourceMetrics: [
        { scopeMetrics: [{ metrics: [{ gauge: { dataPoints: [{ attributes: pairs({ token }) }] } }] }] },
      ],
    });
    const future = field(99, field(1, token), field(9, "after"));
    await post(http, "traces", requestOf(Buffer.concat([spanBytes(span()), future])));
    const all = await everything();
    for (const part of [token.slice(-20), token.slice(45, 100)]) expect(all).not.toContain(part);
    expect(backend.logs().map(({ body }) => body.replace(MARKER, "M"))).toEqual([`got M and ${session}`, "M"]);
    const { bytes } = backend.accepted.find(({ signal }) => signal === "traces")!;
    expect([bytes.subarray(-future.length).subarray(0, 6), bytes.subarray(-7)]).toEqual([
      future.subarray(0, 6),
      field(9, "after"),
    ]);
  });

  test("is masked however short, in a list, in a body and under a repeated key, and a marker passes a second hop", async () => {
    const { http, backend, everything } = await forwarding();
    const repeated = [...pairs({ [TOKEN_KEY]: "tok-1" }), ...pairs({ [TOKEN_KEY]: ["tok-2"] })];
    await post(http, "logs", logs([{ attributes: repeated, body: anyValue({ evidence: { [TOKEN_KEY]: "tok-3" } }) }]));
    expect(await everything()).not.toContain("tok-");
    await post(http, "logs", backend.accepted[0]!.bytes);
    await everything();
    expect(backend.accepted[1]!.bytes).toEqual(backend.accepted[0]!.bytes);
  });

  test.each(["spanwatch.finding", "spanwatch.status"])("that reads %s cannot mangle the results", async (token) => {
    const backend = await startBackend();
    const app = deployment({ backend });
    const { http, drained } = await app.start();
    await post(http, "traces", traces([chatSpan("SECRET-1", { [TOKEN_KEY]: token })]));
    await drained();
    expect([
      backend.spans()[0].attributes["spanwatch.status"],
      app.findings()[0]?.attributes["spanwatch.finding.status"],
    ]).toEqual(["FINDING", "FINDING"]);
  });

  test("is not in a finding either", async () => {
    const app = deployment();
    const { http, service } = await app.start();
    const token = jwt({ iss: "gate".repeat(60), challenge_id: "c1" });
    await post(
      http,
      "traces",
      traces([chatSpan("SECRET-1", { "user.id": token, "gen_ai.response.id": token })], token),
    );
    await service.stop();
    expect([app.findings().length, app.events("spanwatch.coverage").length]).toEqual([1, 1]);
    expect(readFileSync(app.path("findings.jsonl"), "utf8")).not.toContain(token.slice(45, 100));
  });
});

describe("strip_content", () => {
  const stripping = (strip_content: object | null) => {
    const processors = ["output_rules", "strip_content"];
    return { processors: { strip_content }, service: { pipelines: { traces: { processors }, logs: { processors } } } };
  };

  test("keeps every recording's conversation off the disk and out of the backend, after the detectors have read it", async () => {
    const backend = await startBackend();
    const app = deployment({ backend, rules: { marker: "CANARY-OUT-" }, config: stripping(null) });
    const { http, drained } = await app.start();
    const recordings = jsonLines(readFileSync(join(ROOT, "fixtures/wire/cases.jsonl"), "utf8"));
    for (const file of recordings.flatMap(({ files }) => files)) {
      const body = readFileSync(join(ROOT, "fixtures/wire", file));
      const signal = file.includes(".logs.") ? "logs" : "traces";
      await (file.endsWith(".json") ? postJson(http, signal, body.toString()) : post(http, signal, body));
    }
    await drained();
    expect(app.findings()).toHaveLength(recordings.filter(({ marker_in_output }) => marker_in_output).length);
    expect(
      [...backend.accepted.map(({ bytes }) => bytes), readFileSync(app.path("data/store.mdb"))].filter((bytes) =>
        bytes.includes("CANARY"),
      ),
    ).toEqual([]);
  });

  test("keeps metadata and results, removes the keys listed, and leaves other pipelines whole", async () => {
    const [backend, archive] = [await startBackend(), await startBackend()];
    const config: any = {
      ...stripping({ keys: ["app.prompt.*"] }),
      exporters: { "otlp_http/archive": { endpoint: archive.url } },
    };
    config.service.pipelines["traces/archive"] = { receivers: ["otlp"], exporters: ["otlp_http/archive"] };
    const { http, drained } = await deployment({ backend, config }).start();
    const request = traces([
      chatSpan("SECRET-1", {
        "gen_ai.usage.output_tokens": 5,
        "app.prompt.text": "hello",
        "spanwatch.evidence.action": "hello",
      }),
    ]);
    await post(http, "traces", request);
    await drained();
    const { attributes } = backend.spans()[0];
    expect(Object.keys(attributes).filter((key) => !key.startsWith("spanwatch."))).toEqual([
      "gen_ai.operation.name",
      "gen_ai.usage.output_tokens",
    ]);
    expect([attributes["spanwatch.status"], archive.accepted[0]?.json]).toEqual(["FINDING", request]);
  });
});
