import type { z } from "zod";
import type { ListenerType } from "../../core/component.ts";
import { formatAddress } from "../../core/net/address.ts";
import { SIGNALS } from "../../core/otlp/schema.ts";
import { GrpcEndpoint } from "./grpc.ts";
import { HttpEndpoint } from "./http.ts";
import { schema } from "./settings.ts";

export const otlpReceiver: ListenerType<z.infer<typeof schema>> = {
  kind: "listener",
  type: "otlp",
  description: "Takes OTLP over gRPC and HTTP, as protobuf or JSON.",
  signals: SIGNALS,
  schema,
  create({ protocols: { grpc, http } }, host) {
    const endpoints = new Map<string, GrpcEndpoint | HttpEndpoint>();
    if (grpc?.enabled) endpoints.set("grpc", new GrpcEndpoint(grpc, host));
    if (http?.enabled) endpoints.set("http", new HttpEndpoint(http, host));
    return {
      async start(inlet) {
        const addresses: Record<string, string> = {};
        for (const [protocol, endpoint] of endpoints) addresses[protocol] = formatAddress(await endpoint.start(inlet));
        return addresses;
      },
      async stop() {
        await Promise.all(Array.from(endpoints.values(), (endpoint) => endpoint.stop()));
      },
    };
  },
};
