import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { TlsOptions } from "node:tls";
import { gunzipSync } from "node:zlib";
import { onTestFinished } from "vitest";
import { decode, logsOf, type Signal, spansOf } from "./otlp.ts";

export interface Received {
  signal: Signal;
  url: string;
  headers: IncomingMessage["headers"];
  bytes: Buffer;
  json: any;
  at: number;
}

/** Returns a status to answer with, or "handled" after dealing with the response itself. */
export type Behaviour = (request: Received, response: ServerResponse) => number | "handled";

/** An OTLP/HTTP backend on loopback. It keeps what it answered with 200. */
export async function startBackend(behaviour: Behaviour = () => 200, tls?: TlsOptions) {
  const attempts: Received[] = [];
  const accepted: Received[] = [];
  const handle = async (request: IncomingMessage, response: ServerResponse) => {
    const body = await buffer(request).catch(() => undefined);
    if (body === undefined) return;
    const { headers, url = "" } = request;
    const signal = /traces|logs|metrics/.exec(url)?.[0] as Signal;
    const bytes = headers["content-encoding"] === "gzip" ? gunzipSync(body) : body;
    const json = headers["content-type"] === "application/json" ? JSON.parse(bytes.toString()) : decode(signal, bytes);
    const received = { signal, url, headers, bytes, json, at: performance.now() };
    attempts.push(received);
    const status = backend.behaviour(received, response);
    if (status === 200) accepted.push(received);
    if (status !== "handled") response.writeHead(status).end();
  };
  const server = (tls ? createTlsServer(tls) : createServer()).on(
    "request",
    (request, response) => void handle(request, response),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  const backend = {
    url: `${tls ? "https" : "http"}://127.0.0.1:${port}`,
    behaviour,
    attempts,
    accepted,
    spans: () => accepted.flatMap(({ json }) => spansOf(json)),
    logs: () => accepted.flatMap(({ json }) => logsOf(json)),
    goDown: () => server.close().closeAllConnections(),
    comeUp: () => once(server.listen(port, "127.0.0.1"), "listening"),
  };
  onTestFinished(backend.goDown);
  return backend;
}

export { freePort } from "../../bench/running.ts";
