import { RecentMap } from "../base/recent.ts";
import type { Result } from "../finding/result.ts";

/** What became of an output whose text was seen. It is small, since many are kept. */
export interface Sighting extends Pick<Result, "status" | "id" | "alert" | "detector"> {
  tenant: string;
  reason: string | undefined;
  /** Of an answer's whole text. */
  sha256: string | undefined;
  traceId: string;
  time: bigint;
}

const MOST_OUTPUTS_OF_A_CALL = 64;
/** Some servers draw response ids from a small range, so an id joins records only if their times agree. */
const TIME_TOLERANCE_NS = 2_000_000_000n;

/**
 * Many libraries put a call's text in a log record, or on a second span, and leave the call's own span without any.
 * This finds what was made of that text. A miss is safe: the span then stays "not inspected".
 */
export class Sightings {
  readonly #byCall: RecentMap<Sighting[]>;

  constructor(capacity: number) {
    this.#byCall = new RecentMap(capacity);
  }

  add(result: Result, sha256: string | undefined): void {
    const { status, id, alert, detector, source, context, verdict } = result;
    const { traceId, endTime: time, origin } = source;
    const sighting = {
      status,
      id,
      alert,
      detector,
      tenant: origin.tenant,
      reason: verdict.reason_code,
      sha256,
      traceId,
      time,
    };
    // A log record names its call's span. A span's own text needs no joining to itself.
    if (source.kind === "log" && source.spanId) this.#add(`${traceId}:${source.spanId}`, sighting);
    if (context.response) this.#add(context.response, sighting);
  }

  /** The sightings of the same call as a result without text. */
  of({ source, context, detector }: Result): Sighting[] {
    const bySpan = (source.spanId && this.#byCall.get(`${source.traceId}:${source.spanId}`)) || [];
    const byResponse = (context.response && this.#byCall.get(context.response)) || [];
    const isSameTime = ({ time }: Sighting): boolean =>
      time >= source.startTime - TIME_TOLERANCE_NS && time <= source.endTime + TIME_TOLERANCE_NS;
    const found = [...bySpan.filter(({ traceId }) => traceId === source.traceId), ...byResponse.filter(isSameTime)];
    if (Math.max(bySpan.length, byResponse.length) > MOST_OUTPUTS_OF_A_CALL) return [];
    return found.filter((sighting) => sighting.detector === detector && sighting.tenant === source.origin.tenant);
  }

  #add(call: string, sighting: Sighting): void {
    const sightings = this.#byCall.get(call);
    if (sightings === undefined) this.#byCall.set(call, [sighting]);
    else if (sightings.length <= MOST_OUTPUTS_OF_A_CALL) sightings.push(sighting);
  }
}
