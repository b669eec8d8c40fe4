import { type ClientHttp2Session, connect, type IncomingHttpHeaders, type OutgoingHttpHeaders } from "node:http2";
import type { ConnectionOptions } from "node:tls";
import { codeOf } from "../../core/base/errors.ts";
import type { Reloadable } from "../../core/base/reloadable.ts";
import { messagePrefix } from "../../core/net/grpc.ts";
import { MOST_RESPONSE_BYTES } from "../../core/otlp/response.ts";

export interface Reply {
  code: number;
  /** The backend's own words. They may quote the request, so they are never logged. */
  message: string;
  details: Buffer | undefined;
  body: Buffer;
}

/** Unary gRPC calls over one HTTP/2 connection, which is opened again when it ends. */
export class Channel {
  readonly #url: string;
  readonly #tls: Reloadable<ConnectionOptions> | undefined;
  readonly #headers: OutgoingHttpHeaders;
  #session: ClientHttp2Session | undefined;

  constructor(authority: string, tls: Reloadable<ConnectionOptions> | undefined, headers: OutgoingHttpHeaders) {
    this.#url = `${tls ? "https" : "http"}://${authority}`;
    this.#tls = tls;
    this.#headers = { ...headers, ":method": "POST", "content-type": "application/grpc", te: "trailers" };
    if (tls) tls.onLoad = () => this.#session?.close();
  }

  /** Rejects if no gRPC status comes back. */
  call(path: string, message: Buffer, isCompressed: boolean, abort: AbortSignal): Promise<Reply> {
    return new Promise((resolve, reject) => {
      abort.throwIfAborted();
      const session = this.#connection();
      const stream = session.request({ ...this.#headers, ":path": path });
      // A connection that let a call run out of time may be dead, and would do the same to every later one.
      const giveUp = (): void => session.destroy(abort.reason as Error);
      abort.addEventListener("abort", giveUp);
      const chunks: Buffer[] = [];
      let size = 0;
      let headers: IncomingHttpHeaders = {};
      const onHeaders = (more: IncomingHttpHeaders): void => {
        headers = { ...headers, ...more };
        if (headers["grpc-status"] === undefined) return;
        // A server may answer before it has read the whole request.
        if (!stream.writableFinished) stream.close();
      };
      stream.on("response", onHeaders).on("trailers", onHeaders);
      stream.on("data", (chunk: Buffer) => (size += chunk.length) <= MOST_RESPONSE_BYTES && chunks.push(chunk));
      let failure: unknown;
      stream.on("error", (error: Error) => (failure = explained(error.cause ?? error)));
      stream.on("close", () => {
        abort.removeEventListener("abort", giveUp);
        const { "grpc-status": code, "grpc-message": words = "", "grpc-status-details-bin": details } = headers;
        if (code === undefined)
          return reject(failure ?? new Error(`no gRPC status (HTTP ${String(headers[":status"] ?? "unanswered")})`));
        resolve({
          code: Number(code),
          message: String(words),
          details: details === undefined ? undefined : Buffer.from(String(details), "base64"),
          body: Buffer.concat(chunks),
        });
      });
      stream.write(messagePrefix(message.length, isCompressed));
      stream.end(message);
    });
  }

  close(): void {
    this.#session?.destroy();
  }

  #connection(): ClientHttp2Session {
    if (this.#session && !this.#session.closed && !this.#session.destroyed) return this.#session;
    // Node counts the requests being sent against this, in megabytes, and resets streams past it.
    const session = connect(this.#url, { ...this.#tls?.current, maxSessionMemory: 1024 });
    // Each call on it gets the error too.
    session.on("error", () => {});
    return (this.#session = session);
  }
}

/** The commonest mistake with this exporter, which OpenSSL words beyond recognition. */
function explained(error: unknown): unknown {
  const isPlainText = ["ERR_SSL_WRONG_VERSION_NUMBER", "ERR_SSL_PACKET_LENGTH_TOO_LONG"].includes(
    String(codeOf(error)),
  );
  return isPlainText
    ? new Error("the backend does not speak TLS; set tls.insecure to true to send in plain text")
    : error;
}
