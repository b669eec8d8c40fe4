import type { z } from "zod";
import type { Limits } from "../base/limits.ts";
import type { Alert, Source, Verdict } from "../finding/result.ts";
import type { Observation, ObservationKind } from "../genai/observation.ts";

export type DetectorLimits = Pick<Limits, "output_bytes" | "matches">;

/** A name for the thing being judged. */
export interface Subject {
  name: string;
  /**
   * For a name that need not be unique, such as an id that a cache gives out again: it joins two findings only if they
   * were seen by different witnesses.
   */
  witness?: string;
  /** The finding covers this too, but is not a repeat for sharing it. */
  isSideline?: boolean;
}
export type Subjects = [Subject, ...Subject[]];

/** What a detector makes of one observation, before any judging. */
export type Selection<Work> = {
  /** Fields of the record that hold whatever the verdict is. */
  about: Readonly<Record<string, unknown>>;
  /** A finding that shares a subject with an earlier one is a repeat of it. The first goes into the finding's id. */
  subjects: (source: Source, verdict: Verdict) => Subjects;
} & (
  | {
      work: Work;
      /** The work is only a part of what should be judged: it can still give a finding, and is never clean. */
      insufficient?: string;
    }
  | { work?: undefined; insufficient: string }
);

export interface Policy {
  version: string;
}

/** A detector only selects and judges. It never touches OTLP, a store or a clock: the runner does. */
export interface Detector<P extends Policy = Policy, Work = unknown, V extends Verdict = Verdict> {
  /** The AIDEFEND guidance that it implements. */
  control: string;
  /** The `schema_version` of its policies, by which a policy file is recognised. */
  policySchemaVersions: readonly string[];
  /** Checks a policy and compiles it. */
  policy: z.ZodType<P>;
  reads: readonly ObservationKind[];
  /** `undefined` where the observation is none of this detector's business. */
  select(policy: P, seen: Observation, limits: DetectorLimits): Selection<Work> | undefined;
  /** Pure. A throw here or in `select` becomes an `ERROR` result. */
  judge(policy: P, work: Work, limits: DetectorLimits): V;
  /** Called for a finding only. */
  alert(verdict: V): Alert;
  /** Turns the `input` of a `spanwatch replay` case into what telemetry would have shown. */
  replayInput: z.ZodType<Observation[]>;
  /** Things that an operator should know at start-up. */
  notices?(): string[];
}
