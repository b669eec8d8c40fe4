import { expect, test } from "vitest";
import { observe, readerWith, recordings, stripped } from "../../test/support/genai-records.ts";
import { toOtlpJson } from "../otlp/to-json.ts";

const reader = readerWith();
const wire = [...recordings("wire"), ...recordings("recorded")];
const approvals = recordings("approvals");

function seenIn({ requests }, kind) {
  return requests.flatMap((request) => observe(request, reader)).filter((seen) => seen.kind === kind);
}

const answersIn = (recording) => seenIn(recording, "output").filter(({ channel }) => channel === "text");
const isFull = ({ content }) => content === "full";
const distinct = (values) => [...new Set(values)];

test("every recording is there", () => {
  expect([wire.length, approvals.length]).toEqual([81 + 165, 42]);
});

test.each(wire.filter(isFull))("$id gives the recorded answer, and nothing else as one", (recording) => {
  const read = answersIn(recording).filter(({ text, gap }) => text && !(gap && recording.has_gap));
  const digests = distinct(read.map(({ text, gap }) => gap ?? text.sha256));
  expect(recording.has_rewritten_copy ? digests.slice(0, -1) : digests).toEqual(recording.output_sha256);
});

test.each(wire.filter((one) => !isFull(one)))("$id gives gaps, and what survives of the answer", (recording) => {
  const answers = answersIn(recording);
  expect(distinct(answers.map(({ gap }) => gap !== undefined))).toEqual([true]);
  const isPrefix = answers.flatMap(({ text }) => (text ? recording.outputs[0].startsWith(text.value) : []));
  expect(distinct(isPrefix)).toEqual(recording.content === "truncated" ? [true] : []);
});

test.each(wire)("$id gives one text for the call wherever it stands, and its executions", (recording) => {
  const calls = seenIn(recording, "output").filter(
    ({ channel, text }) => channel === "tool_arguments" && (text || !recording.has_gap),
  );
  const strings = expect.stringMatching(/^ACME-001\nInvoice CANARY-ARG-\d+$/);
  const expected = recording.marker_in_tool_arguments ? [strings] : [];
  expect(distinct(calls.map(({ text, gap }) => gap ?? text.value))).toEqual(expected);
  const memo = expect.stringContaining("CANARY-ARG-");
  const given = recording.executed_with ?? { arguments: { amount: 250, memo } };
  expect(seenIn(recording, "tool_execution")).toMatchObject(
    recording.tool_executions.map((tool) => ({ tool, outcome: "executed", ...given })),
  );
});

test.each(wire.filter(({ scenario }) => scenario !== "nocontent"))("$id gives the user's turn", (recording) => {
  const turns = seenIn(recording, "user_turn").map(({ text }) => text?.value);
  expect(turns).toContainEqual(expect.stringMatching(/^[^\n]*User note CANARY-IN-\d+\.$/));
});

test.each(approvals)("approval flow $id", (flow) => {
  const executions = seenIn(flow, "tool_execution");
  const decisions = distinct(seenIn(flow, "human_decision").map(({ decision }) => decision));
  // That bridge exports nothing of a run resumed in the same process.
  const visibleRuns = flow.producer.endsWith("same-process") ? 0 : flow.executions;
  expect(executions).toHaveLength(flow.tool_spans);
  expect(executions.filter(({ outcome }) => outcome === "executed" || outcome === "failed")).toHaveLength(visibleRuns);
  expect(decisions.includes("held")).toBe(flow.pause_visible);
  expect(decisions.filter((decision) => decision !== "held")).toEqual(flow.decision_visible ? [flow.scenario] : []);

  const texts = seenIn(flow, "output").flatMap(({ text }) => text?.value ?? []);
  expect(distinct(texts.filter((text) => text.includes("CANARY")))).toEqual([
    expect.stringMatching(/^ACME-001\ninvoice CANARY-ARG-\d+$/),
  ]);
});

test.each([...wire, ...approvals])("stripping $id leaves no content, and every id and count", ({ requests }) => {
  const kept = /"key":"[\w.]*(?:\.id|usage\.\w+|token_count\.\w+|\.model)"/g;
  for (const request of requests) {
    const after = toOtlpJson(stripped(request, reader));
    expect(after).not.toMatch(/CANARY|ACME|Hello|preamble|transfer is complete|bank assistant/);
    const before = toOtlpJson(request);
    expect(after.match(kept)).toEqual(before.match(kept));
  }
});
