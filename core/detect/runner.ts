import type { Limits } from "../base/limits.ts";
import { Refusal } from "../base/refusal.ts";
import { ServiceNames } from "../finding/coverage.ts";
import { mostPressing, type Origin, type Result, type Source } from "../finding/result.ts";
import { declaredChoices } from "../genai/choices.ts";
import type { Observation, Output } from "../genai/observation.ts";
import { GenAiReader, type ReaderOptions } from "../genai/reader.ts";
import type { Request } from "../otlp/request.ts";
import { type Header, recordsOf } from "../otlp/view.ts";
import type { Mark, MarkReader } from "../state/marks.ts";
import { type Assessment, assess, type DetectorInstance } from "./assess.ts";
import type { JoinedOutput } from "./outputs.ts";
import { Reporter } from "./reporter.ts";
import { originOf, resultOf, sourceOf } from "./results.ts";
import { type Sighting, sightingOf, Sightings } from "./sightings.ts";

export const DEFAULT_TENANT = "default";

export type GenAiSettings = Omit<ReaderOptions, "kinds" | "nesting">;

export interface RunnerOptions {
  detectors: readonly DetectorInstance[];
  genai: GenAiSettings;
  limits: Limits;
  /** What earlier runs have reported. */
  marks: MarkReader;
}

/** A record that at least one detector had something to say about. */
export interface Inspected {
  /** The offset of the record's field in its request. */
  at: number;
  source: Source;
  /** Of the record's first output. */
  outputSha256: string | undefined;
  /** For a record without content, how to switch capture on. */
  captureHint: string | undefined;
  /** For such a record, how many answers it says there were. */
  choices: number;
  results: Result[];
  /** While true, a result may still change, because the record's text may turn up elsewhere. */
  isOpen: boolean;
}

export interface Carryover {
  /** To be committed together with the run's results. */
  marks: ReadonlyMap<string, Mark>;
  onCommitted: () => void;
}

interface Shared extends RunnerOptions {
  reader: GenAiReader;
  services: ServiceNames;
  /** Outlives a run, since a call's log records usually arrive seconds before its span. */
  logSightings: Sightings;
}

/** A finding takes about as much memory as this many clean results. */
const FINDING_WEIGHT = 4;
const REMEMBERED_IDS = 25_000;

/** Runs detectors, for pipelines, `scan` and `replay` alike. */
export class Runner {
  readonly #shared: Shared;

  constructor(options: RunnerOptions) {
    const kinds = new Set(options.detectors.flatMap(({ detector }) => detector.reads));
    const reader = new GenAiReader({ ...options.genai, kinds, nesting: options.limits.nesting });
    this.#shared = { ...options, reader, services: new ServiceNames(), logSightings: new Sightings(REMEMBERED_IDS) };
  }

  /** Starts on one body of telemetry: a request, the files of a scan, or a replay case. */
  begin(now: number): Run {
    return new Run(this.#shared, now);
  }
}

/** A result for an answer without text. */
interface Absence {
  inspected: Inspected;
  instance: DetectorInstance;
  result: Result;
  output: Output;
}

export type { Run };
class Run {
  readonly #shared: Shared;
  readonly #reporter: Reporter;
  readonly #sightings = new Sightings(REMEMBERED_IDS);
  readonly #fromLogs: Sighting[] = [];
  readonly #absences: Absence[] = [];

  constructor(shared: Shared, now: number) {
    this.#shared = shared;
    this.#reporter = new Reporter(shared.marks, shared.services, now);
  }

  /** What later runs must know of this one. It holds no result, so it is cheap to keep during a commit. */
  get carryover(): Carryover {
    const [sightings, { logSightings }] = [this.#fromLogs, this.#shared];
    return {
      marks: this.#reporter.marks,
      onCommitted: () => sightings.forEach((sighting) => logSightings.add(sighting)),
    };
  }

  /** @throws Refusal if the request gives more results than the limit. */
  inspect(request: Request, tenant: string, detectors: readonly DetectorInstance[]): Inspected[] {
    const { reader, limits } = this.#shared;
    const all: Inspected[] = [];
    let group: { resource: Header; origin: Origin } | undefined;
    let count = 0;
    for (const record of detectors.length > 0 ? recordsOf(request) : []) {
      const observations = reader.read(record);
      if (observations.length === 0) continue;
      if ((count += observations.length) > limits.request_results) throw resultsRefusal(limits);
      if (group?.resource !== record.resource) group = { resource: record.resource, origin: originOf(record, tenant) };
      const inspected = this.observe(sourceOf(record, group.origin), observations, detectors, record.at);
      if (observations.some(lacksContent)) {
        inspected.captureHint = reader.captureHint(record);
        inspected.choices = declaredChoices(record);
      }
      for (const { alert } of inspected.results) if (alert) count += FINDING_WEIGHT - 1;
      if (inspected.results.length > 0) all.push(inspected);
    }
    return all;
  }

  /** Judges the observations of one record. */
  observe(source: Source, observations: Observation[], detectors: readonly DetectorInstance[], at = 0): Inspected {
    const first = observations.find((seen) => seen.kind === "output");
    const outputSha256 = first?.text?.sha256 ?? first?.deliveredSha256;
    const inspected: Inspected = {
      at,
      source,
      outputSha256,
      captureHint: undefined,
      choices: 1,
      results: [],
      isOpen: false,
    };
    for (const instance of detectors) {
      for (const seen of observations) {
        if (!instance.detector.reads.includes(seen.kind)) continue;
        const assessment = assess(instance, seen, source.origin, this.#shared.limits);
        if (assessment) this.#record(inspected, instance, seen, assessment);
      }
    }
    return inspected;
  }

  /** Closes the open records, all but the latest `keep`, and returns them. */
  settle(keep = 0): Inspected[] {
    const settled: Inspected[] = [];
    let count = Math.max(0, this.#absences.length - keep);
    while (count > 0 && this.#absences[count]?.inspected === this.#absences[count - 1]?.inspected) count++;
    for (const absence of this.#absences.splice(0, count)) {
      this.#settle(absence);
      if (absence.inspected.isOpen) settled.push(absence.inspected);
      absence.inspected.isOpen = false;
    }
    return settled;
  }

  #record(inspected: Inspected, instance: DetectorInstance, seen: Observation, assessment: Assessment): void {
    const { source } = inspected;
    const result = resultOf(instance, seen, source, assessment);
    inspected.results.push(result);
    const isAnswer = seen.kind === "output" && seen.channel === "text";
    if (isAnswer && result.verdict.reason_code === "content_not_captured") {
      inspected.isOpen = true;
      // A copy, which does not keep the request in memory.
      const { context } = result;
      const output = { ...seen, context: () => context };
      this.#absences.push({ inspected, instance, result, output });
      return;
    }
    this.#report(result, assessment);
    if (seen.kind !== "output") return;
    const sighting = sightingOf(result, seen, inspected.outputSha256);
    this.#sightings.add(sighting);
    if (source.kind === "log" && this.#fromLogs.length < REMEMBERED_IDS) this.#fromLogs.push(sighting);
  }

  /** A record without text takes the outcome of its text, if that was judged from another record. */
  #settle({ inspected, instance, result, output }: Absence): void {
    const sightings = [...this.#shared.logSightings.of(result), ...this.#sightings.of(result)];
    const hasAll = new Set(sightings.map(({ choice, endTime }) => `${endTime} ${choice}`)).size >= inspected.choices;
    const digests = sightings.filter(({ isWholeAnswer }) => hasAll && isWholeAnswer).map(({ sha256 }) => sha256);
    const isCovered = hasAll || sightings.some(({ status }) => status === "FINDING");
    if (output.deliveredSha256 ? digests.includes(output.deliveredSha256) : isCovered) {
      const { status, id, alert, reason } = mostPressing(sightings);
      Object.assign(result, { status, id, alert, isRepeat: true, verdict: { ...result.verdict, reason_code: reason } });
      inspected.outputSha256 ??= digests[0];
      return;
    }
    const joined: JoinedOutput = { ...output, seenSha256: digests[0] };
    const assessment = assess(instance, joined, inspected.source.origin, this.#shared.limits);
    if (assessment)
      this.#report(Object.assign(result, resultOf(instance, joined, inspected.source, assessment)), assessment);
  }

  #report(result: Result, { subjects }: Assessment): void {
    if (result.status === "FINDING") this.#reporter.reportFinding(result, subjects(result.source, result.verdict));
    else if (result.status !== "NO_FINDING")
      this.#reporter.reportNotJudged(result, () => subjects(result.source, result.verdict));
  }
}

export function resultsRefusal({ request_results, request_bytes }: Limits): Refusal {
  const limits = `${request_results} results (service.limits.request_results; a finding counts as ${FINDING_WEIGHT}) or ${request_bytes} bytes of them`;
  return new Refusal("too_large", `the request gives more than ${limits}; send smaller batches`);
}

function lacksContent(seen: Observation): boolean {
  return seen.kind === "output" && (seen.gap === "content_not_captured" || seen.gap === "content_redacted");
}
