import { gzipSync } from "node:zlib";
import { Client } from "undici";
import { GRPC_PATHS, GRPC_STATUS } from "../core/net/grpc.ts";
import { Channel } from "../exporters/otlp_grpc/channel.ts";

export interface Transport {
  protocol: "http" | "grpc";
  encoding: "proto" | "json";
  gzip: boolean;
}

/** One connection. */
export interface Sender {
  /** False if the server asks for a retry. */
  send(body: Buffer): Promise<boolean>;
  close(): Promise<void>;
}

export function connect(port: number, { protocol, encoding, gzip }: Transport): Sender {
  const pack = (body: Buffer): Buffer => (gzip ? gzipSync(body, { level: 1 }) : body);
  if (protocol === "grpc") {
    const channel = new Channel(`127.0.0.1:${port}`, undefined, gzip ? { "grpc-encoding": "gzip" } : {});
    const { signal } = new AbortController();
    return {
      async send(body) {
        const { code, message } = await channel.call(GRPC_PATHS.traces, pack(body), gzip, signal);
        if (code !== GRPC_STATUS.OK && code !== GRPC_STATUS.UNAVAILABLE) throw new Error(`gRPC ${code}: ${message}`);
        return code === GRPC_STATUS.OK;
      },
      close: async () => channel.close(),
    };
  }
  const client = new Client(`http://127.0.0.1:${port}`);
  const headers = {
    "content-type": encoding === "json" ? "application/json" : "application/x-protobuf",
    ...(gzip && { "content-encoding": "gzip" }),
  };
  return {
    async send(body) {
      const reply = await client.request({ path: "/v1/traces", method: "POST", headers, body: pack(body) });
      const text = await reply.body.text();
      if (![200, 429, 503].includes(reply.statusCode)) throw new Error(`HTTP ${reply.statusCode}: ${text}`);
      return reply.statusCode === 200;
    },
    close: () => client.close(),
  };
}
