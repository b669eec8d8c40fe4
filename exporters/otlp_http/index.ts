import { unescape } from "node:querystring";
import { z } from "zod";
import { clientTlsBlock, compressionSettings, deliverySettings, headers } from "../../config/blocks.ts";
import { allIgnored, httpUrl, NOT_TUNED } from "../../config/values.ts";
import type { Delivery, ExporterType } from "../../core/component.ts";
import { codecFor, COMPRESSIONS } from "../../core/net/compression.ts";
import { HttpClient, type HttpReply, retryAfterMs } from "../../core/net/http-client.ts";
import { clientTls } from "../../core/net/tls.ts";
import { MOST_RESPONSE_BYTES, rejectedCount } from "../../core/otlp/response.ts";
import { type Signal, SIGNALS } from "../../core/otlp/schema.ts";
import { toOtlpJson } from "../../core/otlp/to-json.ts";

const urlOf = (signal: Signal): z.ZodOptional<typeof httpUrl> =>
  httpUrl.optional().describe(`The whole URL for ${signal}, in place of that.`);

const schema = z.strictObject({
  endpoint: httpUrl.optional().describe("The base URL, to which `/v1/traces` and so on are added."),
  traces_endpoint: urlOf("traces"),
  logs_endpoint: urlOf("logs"),
  metrics_endpoint: urlOf("metrics"),
  encoding: z.enum(["proto", "json"]).default("proto").describe("`proto` or `json`."),
  headers: headers.describe("Sent with every request."),
  ...compressionSettings(COMPRESSIONS),
  proxy_url: httpUrl.optional().describe("In place of `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`."),
  tls: clientTlsBlock,
  ...deliverySettings({ timeout: "30s", consumers: 10 }),
  ...allIgnored(NOT_TUNED, "read_buffer_size", "write_buffer_size", "max_idle_conns", "max_idle_conns_per_host"),
  ...allIgnored(NOT_TUNED, "max_conns_per_host", "idle_conn_timeout", "disable_keep_alives", "force_attempt_http2"),
  ...allIgnored(NOT_TUNED, "http2_read_idle_timeout", "http2_ping_timeout"),
});
type Settings = z.infer<typeof schema>;

/** A refused credential is the operator's to mend, so it is retried like an outage. */
const RETRIED = new Set([401, 403, 407, 408, 502, 504]);

export const otlpHttp: ExporterType<Settings> = {
  kind: "exporter",
  type: "otlp_http",
  aliases: ["otlphttp"],
  description: "Sends OTLP over HTTP.",
  signals: SIGNALS,
  schema,
  problemWith: (settings, signal) =>
    urlFor(settings, signal) ? undefined : `needs "endpoint" or "${signal}_endpoint"`,
  create(settings, host) {
    const { encoding, compression, compression_params } = settings;
    const tls = clientTls(settings.tls);
    host.watch(tls);
    const client = new HttpClient(tls, settings.proxy_url);
    const targets = new Map(SIGNALS.map((signal) => [signal, targetOf(settings, urlFor(settings, signal))]));
    return {
      async send(batch, abort) {
        const target = targets.get(batch.signal)!;
        let body = encoding === "json" ? Buffer.from(toOtlpJson(batch)) : batch.bytes;
        if (compression) body = await (await codecFor(compression)).compress(body, compression_params.level);
        const reply = await client.post(target.url, target.headers, body, abort, MOST_RESPONSE_BYTES);
        if (reply.status < 200 || reply.status > 299) return failureOf(reply);
        return { kind: "accepted", rejected: await rejectedCount(batch.signal, reply.body, encoding) };
      },
      close: () => client.close(),
    };
  },
};

function urlFor(settings: Settings, signal: Signal): URL | undefined {
  const own = settings[`${signal}_endpoint`];
  if (own || !settings.endpoint) return own;
  const url = new URL(settings.endpoint);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/v1/${signal}`;
  return url;
}

function targetOf(settings: Settings, url: URL | undefined): { url: URL; headers: Record<string, string> } | undefined {
  if (url === undefined) return undefined;
  const credentials = url.username && Buffer.from(unescape(`${url.username}:${url.password}`)).toString("base64");
  return {
    url,
    headers: {
      "user-agent": "spanwatch",
      ...(credentials && { authorization: `Basic ${credentials}` }),
      ...settings.headers,
      "content-type": settings.encoding === "json" ? "application/json" : "application/x-protobuf",
      ...(settings.compression && { "content-encoding": settings.compression }),
    },
  };
}

function failureOf(reply: HttpReply): Delivery {
  const reason = `HTTP ${reply.status}`;
  if (reply.status === 429 || reply.status === 503) return { kind: "busy", reason, delayMs: retryAfterMs(reply) };
  if (RETRIED.has(reply.status)) return { kind: "retry", reason };
  if (reply.status === 413) return { kind: "too_large", reason };
  return { kind: reply.status === 400 || reply.status === 422 ? "invalid" : "doubtful", reason };
}
