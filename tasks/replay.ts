/** Detections tested as data: each case is a policy, an input and, optionally, what the result must hold. */
import { dirname, resolve } from "node:path";
import { z } from "zod";
import { UserError } from "../core/base/errors.ts";
import { readUserFile, readUserText } from "../core/base/files.ts";
import { DEFAULT_LIMITS } from "../core/base/limits.ts";
import { notJudged } from "../core/detect/assess.ts";
import type { Detector } from "../core/detect/detector.ts";
import { type LoadedPolicy, parsePolicy } from "../core/detect/policy.ts";
import { DEFAULT_TENANT, Runner } from "../core/detect/runner.ts";
import { mostPressing, recordOf, type Source } from "../core/finding/result.ts";
import { NO_MARKS } from "../core/state/marks.ts";
import { checkJson } from "../core/text/checked-json.ts";
import { jsonDocuments } from "../core/text/json-documents.ts";
import { isObject } from "../core/text/json.ts";
import { detectorTypes } from "../service/registry.ts";

const Case = z.object({
  id: z.string(),
  detector: z.enum(detectorTypes.map(({ type }) => type)),
  note: z.string().optional(),
  /** Inline, or the path of a file. Neither needs a signature here. */
  policy: z.unknown().nonoptional(),
  input: z.unknown().nonoptional(),
  expected: z.record(z.string(), z.unknown()).optional(),
});
type Case = z.infer<typeof Case>;

export interface Replayed {
  id: string;
  result: Record<string, unknown>;
  /** The keys of `expected` that the result does not match. `undefined` if the case expects nothing. */
  differences: { key: string; expected: unknown; actual: unknown }[] | undefined;
}

const TOLERANCE = 1e-6;
const NO_SOURCE: Source = {
  origin: { tenant: DEFAULT_TENANT, service: "replay", resource: Buffer.alloc(0) },
  scope: "",
  kind: "span",
  traceId: "",
  spanId: "",
  parentSpanId: "",
  flags: 0,
  startTime: 0n,
  endTime: 0n,
};

/** @throws UserError for a file that does not hold cases. */
export async function* replay(path: string): AsyncGenerator<Replayed> {
  const policyFiles = new Map<string, LoadedPolicy>();
  const policyOf = (detector: Detector, policy: unknown): LoadedPolicy => {
    if (typeof policy !== "string") return parsePolicy(detector, Buffer.from(JSON.stringify(policy)), "policy");
    const file = resolve(dirname(path), policy);
    const loaded = policyFiles.get(file) ?? parsePolicy(detector, readUserFile(file), file);
    policyFiles.set(file, loaded);
    return loaded;
  };
  let count = 0;
  for await (const document of jsonDocuments([Buffer.from(readUserText(path))], Infinity)) {
    if ("problem" in document) throw new UserError(`${path}:${document.line}: ${document.problem}`);
    const replayCase = checkJson(Case, document.bytes.toString(), path, document.line);
    const result = resultOf(replayCase, policyOf);
    const differences = Object.entries(replayCase.expected ?? {})
      .map(([key, expected]) => ({ key, expected, actual: result[key] }))
      .filter(({ expected, actual }) => !isEqual(expected, actual));
    count++;
    yield { id: replayCase.id, result, differences: replayCase.expected && differences };
  }
  if (count === 0) throw new UserError(`${path}: holds no cases`);
}

function resultOf(
  replayCase: Case,
  policyOf: (detector: Detector, policy: unknown) => LoadedPolicy,
): Replayed["result"] {
  const { type: id, detector } = detectorTypes.find(({ type }) => type === replayCase.detector)!;
  const failure = (reason: string, error: string): Replayed["result"] => ({
    detector: id,
    status: "ERROR",
    ...notJudged("ERROR", reason),
    error,
  });
  let policy: LoadedPolicy;
  try {
    policy = policyOf(detector, replayCase.policy);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return failure("invalid_policy", error.message);
  }
  const input = detector.replayInput.safeParse(replayCase.input);
  if (!input.success) return failure("invalid_input", z.prettifyError(input.error));

  const detectors = [{ id, detector, policy: { current: policy }, matches: () => true }];
  const genai = { lengthLimits: [], conversationKeys: [], mappings: [] };
  const run = new Runner({ detectors, genai, limits: DEFAULT_LIMITS, marks: NO_MARKS }).begin(0);
  const { results } = run.observe(NO_SOURCE, input.data, detectors);
  run.settle();
  return recordOf(mostPressing(results));
}

function isEqual(expected: unknown, actual: unknown): boolean {
  if (typeof expected === "number" && typeof actual === "number") return Math.abs(expected - actual) <= TOLERANCE;
  if (Array.isArray(expected) && Array.isArray(actual)) {
    return expected.length === actual.length && expected.every((item, index) => isEqual(item, actual[index]));
  }
  if (!isObject(expected) || !isObject(actual)) return expected === actual;
  return Object.keys({ ...expected, ...actual }).every((key) => isEqual(expected[key], actual[key]));
}
