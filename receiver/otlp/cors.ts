import type { IncomingMessage, ServerResponse } from "node:http";
import { anyGlob } from "../../core/text/glob.ts";
import type { HttpSettings } from "./settings.ts";

/** Sets the headers for an allowed origin. The handler returns true if it has answered a preflight request. */
export function corsHandler(
  cors: NonNullable<HttpSettings["cors"]>,
): (request: IncomingMessage, response: ServerResponse) => boolean {
  const isAllowed = anyGlob(cors.allowed_origins);
  const allowedHeaders = ["content-type", "content-encoding", ...cors.allowed_headers];
  return ({ headers, method }, response) => {
    response.setHeader("vary", "origin");
    if (headers.origin === undefined || !isAllowed(headers.origin)) return false;
    response.setHeader("access-control-allow-origin", headers.origin);
    response.setHeader("access-control-allow-credentials", "true");
    response.setHeader("access-control-expose-headers", ["retry-after", ...cors.exposed_headers].join());
    if (method !== "OPTIONS") return false;
    // With credentials a browser takes "*" literally, so the requested names are echoed.
    const names = allowedHeaders.includes("*") ? headers["access-control-request-headers"] : allowedHeaders.join();
    response.setHeader("access-control-allow-headers", names ?? "");
    response.setHeader("access-control-allow-methods", "POST");
    if (cors.max_age !== undefined) response.setHeader("access-control-max-age", cors.max_age);
    response.writeHead(204).end();
    return true;
  };
}
