import { z } from "zod";
import { clientTlsBlock, compressionSettings, deliverySettings, headers } from "../../config/blocks.ts";
import { allIgnored, ignored, NOT_TUNED, parsed } from "../../config/values.ts";
import type { Delivery, ExporterType } from "../../core/component.ts";
import { formatAddress, parseAddress } from "../../core/net/address.ts";
import { codecFor } from "../../core/net/compression.ts";
import { GRPC_COMPRESSIONS, GRPC_PATHS, GRPC_STATUS, retryDelayOf, unframe } from "../../core/net/grpc.ts";
import { clientTls } from "../../core/net/tls.ts";
import { MOST_RESPONSE_BYTES, rejectedCount } from "../../core/otlp/response.ts";
import { SIGNALS } from "../../core/otlp/schema.ts";
import { Channel, type Reply } from "./channel.ts";

const target = parsed('"host:port", such as "backend:4317"', (text) => {
  const address = parseAddress(text.replace(/^(?:https?:\/\/|dns:\/\/\/|dns:)(?!\d+$)/, "").replace(/\/$/, ""));
  return (
    address && {
      authority: formatAddress({ ...address, host: address.host || "localhost" }),
      isHttps: text.startsWith("https:"),
    }
  );
});

const schema = z.strictObject({
  endpoint: target.describe("`host:port`. TLS is on unless `tls.insecure` is true."),
  headers: headers.describe("Sent with every call."),
  ...compressionSettings(GRPC_COMPRESSIONS),
  authority: z.string().optional().describe("In place of the endpoint, as `:authority`."),
  user_agent: z.string().default("spanwatch").describe("The `user-agent` header."),
  tls: clientTlsBlock,
  ...deliverySettings({ timeout: "30s", consumers: 10 }),
  balancer_name: ignored("has no effect: one connection is used, and the name is resolved again when it ends"),
  ...allIgnored(NOT_TUNED, "keepalive", "wait_for_ready", "read_buffer_size", "write_buffer_size"),
});

const { CANCELLED, DEADLINE_EXCEEDED, ABORTED, OUT_OF_RANGE, UNAVAILABLE, DATA_LOSS } = GRPC_STATUS;
/** OTLP's own list, and a refused credential, which is the operator's to mend. */
const RETRIED = new Set<number>([CANCELLED, DEADLINE_EXCEEDED, ABORTED, OUT_OF_RANGE, UNAVAILABLE, DATA_LOSS])
  .add(GRPC_STATUS.UNAUTHENTICATED)
  .add(GRPC_STATUS.PERMISSION_DENIED);

export const otlpGrpc: ExporterType<z.infer<typeof schema>> = {
  kind: "exporter",
  type: "otlp_grpc",
  aliases: ["otlp"],
  description: "Sends OTLP over gRPC.",
  signals: SIGNALS,
  schema,
  create(settings, host) {
    const { endpoint, compression, compression_params } = settings;
    // As in the Collector, a CA file or an https endpoint overrules "insecure".
    const isPlain = settings.tls.insecure && !endpoint.isHttps && !settings.tls.ca_file && !settings.tls.ca_pem;
    const tls = isPlain ? undefined : clientTls(settings.tls);
    if (tls) host.watch(tls);
    const channel = new Channel(endpoint.authority, tls, {
      "user-agent": settings.user_agent,
      ...settings.headers,
      ...(settings.authority && { ":authority": settings.authority }),
      ...(compression && { "grpc-encoding": compression }),
    });
    return {
      async send({ signal, bytes }, abort) {
        // gRPC's "snappy" is the framed form.
        const codec = compression && (await codecFor(compression === "snappy" ? "x-snappy-framed" : compression));
        const message = codec ? await codec.compress(bytes, compression_params.level) : bytes;
        const reply = await channel.call(GRPC_PATHS[signal], message, codec !== undefined, abort);
        if (reply.code !== GRPC_STATUS.OK) return failureOf(reply);
        const framed = unframe(reply.body);
        // A gRPC server may answer in the compression that it was called with.
        const response = framed?.isCompressed ? codec?.inflate(framed.message, MOST_RESPONSE_BYTES) : framed?.message;
        return { kind: "accepted", rejected: response && (await rejectedCount(signal, response, "proto")) };
      },
      close: async () => channel.close(),
    };
  },
};

function failureOf({ code, details, message }: Reply): Delivery {
  const reason = `gRPC ${Object.keys(GRPC_STATUS)[code] ?? code}`;
  const delayMs = details && retryDelayOf(details);
  const mayAskForTime = RETRIED.has(code) || code === GRPC_STATUS.RESOURCE_EXHAUSTED;
  if (code === UNAVAILABLE || (mayAskForTime && delayMs !== undefined)) return { kind: "busy", reason, delayMs };
  if (RETRIED.has(code)) return { kind: "retry", reason };
  if (code !== GRPC_STATUS.RESOURCE_EXHAUSTED) {
    // grpc-go, and so the Collector, answers INTERNAL to a message that it cannot decode.
    const isInvalid = code === GRPC_STATUS.INVALID_ARGUMENT || message.includes("unmarshal");
    return { kind: isInvalid ? "invalid" : "doubtful", reason };
  }
  // Without a delay the code should mean "too large", but rate limiters send it bare too.
  return { kind: /larg|size|bytes/i.test(message) && !/rate/i.test(message) ? "too_large" : "busy", reason };
}
