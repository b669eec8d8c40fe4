import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { readerWith, recordFrom, summarize } from "../../test/support/genai-records.ts";

const reader = readerWith({ kinds: new Set(["output"]) });
const SEEDED = { seed: 4, numRuns: 12 };
const OUTPUT = "gen_ai.output.messages";

const said = (role, content) => ({ role, parts: [{ type: "text", content }] });
const history = [
  { type: "ai", content: "¶ greeting" },
  { content: "¶ question", type: "human" },
  { content: "¶ earlier answer", type: "ai" },
  { type: "human", content: "¶ next question" },
];

/** Everything that is no answer starts with `¶`. */
const FORMS = {
  conventions: (text) => [
    OUTPUT,
    {},
    [
      {
        role: "assistant",
        parts: [
          { type: "reasoning", content: "¶" },
          { content: text, type: "text" },
        ],
      },
    ],
  ],
  "an agent's messages": (text) => [
    OUTPUT,
    { "gen_ai.operation.name": "invoke_agent" },
    [
      { parts: [{ response: "¶", type: "tool_call_response" }], role: "tool" },
      { content: "¶", role: "tool" },
      said("assistant", text),
    ],
  ],
  "encoded twice": (text) => [OUTPUT, {}, JSON.stringify([said("assistant", text)])],
  "a Responses payload": (text) => [
    "output.value",
    { "openinference.span.kind": "LLM" },
    {
      id: "resp_1",
      instructions: "¶",
      tools: [{ description: "¶" }],
      output: [{ content: [{ text, type: "output_text" }], role: "assistant" }],
    },
  ],
  "a graph's state": (text) => [
    "gen_ai.completion",
    { "langsmith.span.kind": "chain", "gen_ai.prompt": JSON.stringify({ messages: history }) },
    { messages: [...history, { type: "ai", content: text }] },
  ],
  "Pydantic AI's events": (text) => [
    "events",
    { "gen_ai.operation.name": "chat" },
    [
      { content: "¶", role: "assistant" },
      { content: "¶", role: "user" },
      { message: { content: text, role: "assistant" } },
    ],
  ],
};

describe.each(Object.entries(FORMS))("cutting %s", (_, form) => {
  test("is never clean, never gives a prompt, and keeps the text that survives", () => {
    const tail = fc.string({
      unit: fc.constantFrom("a", " ", '"', "\\", "\n", "é", "🙂", "{", "]", "'"),
      maxLength: 12,
    });
    fc.assert(
      fc.property(tail, (rest) => {
        const answer = `START${rest}`;
        const [key, others, payload] = form(answer);
        const json = JSON.stringify(payload);
        const read = (value) => reader.read(recordFrom({ span: "s", attributes: { ...others, [key]: value } }));
        expect(read(json).map(summarize)).toEqual([`answer: ${answer}`]);
        for (let end = 1; end < json.length; end++) {
          const cut = json.slice(0, end);
          const outputs = read(cut);
          const texts = outputs.map(({ text }) => text?.value).join("");
          expect(outputs.length > 0 && outputs.every(({ gap }) => gap), cut).toBe(true);
          expect(texts, cut).not.toContain("¶");
          expect(texts.includes("START"), cut).toBe(cut.includes("START"));
        }
      }),
      SEEDED,
    );
  });
});

test("one call gives one text, however it is written", () => {
  const values = fc.dictionary(fc.constantFrom("a", "b", "10", "9", "é"), fc.jsonValue({ maxDepth: 2 }), {
    minKeys: 1,
  });
  fc.assert(
    fc.property(values, (given) => {
      const reversed = Object.fromEntries(Object.entries(given).reverse());
      const request = (written) => ({
        [OUTPUT]: JSON.stringify([
          { role: "assistant", parts: [{ type: "tool_call", name: "t", arguments: written }] },
        ]),
      });
      const run = (written) => ({ "gen_ai.tool.name": "t", "gen_ai.tool.call.arguments": JSON.stringify(written) });
      const texts = [
        request(given),
        request(JSON.stringify(reversed)),
        run(reversed),
        run({ args: [], kwargs: given }),
        run({ args: [0, ...Object.values(reversed)], kwargs: {} }),
        run({ input_str: "printed", inputs: given, tags: ["step"] }),
      ].map((attributes) => reader.read(recordFrom({ span: "s", attributes }))[0].text.value);
      expect(new Set(texts).size).toBe(1);
    }),
    { ...SEEDED, numRuns: 200 },
  );
});

test("the history is not decoded for outputs alone", () => {
  const record = recordFrom({
    span: "s",
    attributes: { "gen_ai.input.messages": "[]", [OUTPUT]: JSON.stringify([said("assistant", "a")]) },
  });
  const get = vi.spyOn(record.attributes, "get");
  expect(reader.read(record).map(summarize)).toEqual(["answer: a"]);
  expect(get).not.toHaveBeenCalledWith("gen_ai.input.messages");
});

test("a key repeated more often than is read is not clean", () => {
  const attributes = [
    ...Array.from({ length: 100 }, () => ["gen_ai.completion", "same"]),
    ["gen_ai.completion", "last"],
  ];
  expect(reader.read(recordFrom({ span: "s", attributes })).map(summarize)).toEqual([
    "answer !conflicting_values: same",
  ]);
});

test("very many messages and very deep JSON are read without overflow", () => {
  const many = JSON.stringify(Array.from({ length: 150_000 }, () => ({ role: "assistant", content: "a" })));
  const read = (value) =>
    readerWith({ nesting: 1e6 }).read(recordFrom({ span: "s", attributes: { [OUTPUT]: value } }))[0];
  expect(summarize(read(many))).toBe("answer: a");
  expect(read("[".repeat(100_000)).gap).toBe("unreadable");
});

test("an execution's id is the evidence's, else the call's, else the span's", () => {
  const idOf = (attributes) =>
    readerWith({ kinds: new Set(["tool_execution"]) }).read(
      recordFrom({ span: "s", attributes: { "gen_ai.tool.name": "t", ...attributes } }),
    )[0].id;
  expect(idOf({ "gen_ai.tool.call.id": "call", "spanwatch.evidence.execution_id": "mine" })).toBe("mine");
  expect(idOf({ "gen_ai.tool.call.id": "call" })).toBe("call");
  expect(idOf({})).toBe(`${"a".repeat(32)}:${"b".repeat(16)}`);
});

test("names and ids from the sender are cut, and its keys stay out of the source", () => {
  const long = "x".repeat(1000);
  const message = { role: "assistant", parts: [{ type: "tool_call", name: long, id: long, arguments: {} }] };
  const record = recordFrom({ span: "s", attributes: { [`app.${long}`]: JSON.stringify([message]), "user.id": long } });
  const [call] = readerWith({ mappings: [{ output: ["app.*"] }] }).read(record);
  expect([call.tool.length, call.callId.length, call.context().user.length]).toEqual([256, 256, 256]);
  expect(call.source).toBe("attributes/app.*/0");
});

test("a record that is not GenAI is left alone", () => {
  const record = recordFrom({ log: "", body: "GET /", attributes: { response: "ok", prompt: "$", "session.id": "s" } });
  expect([readerWith().read(record), reader.contentEdits(record), reader.captureHint(record)]).toEqual([
    [],
    [],
    undefined,
  ]);
});
