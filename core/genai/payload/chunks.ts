/** Puts a streamed response together again, since a match can lie across two chunks. */
import { isObject } from "../../text/json.ts";
import { at, type Data, listOf } from "./data.ts";

interface Choice {
  role: "assistant";
  content: unknown[];
  calls: Map<unknown, { id: unknown; name: unknown; arguments: string }>;
}

/** One message a choice, or nothing if these are not chunks. */
export function joinChunks(chunks: readonly unknown[]): Data[] | undefined {
  if (chunks.length < 2 || !chunks.some(isChunk)) return undefined;
  const choices = new Map<unknown, Choice>();
  for (const piece of chunks.flatMap(piecesOf)) {
    const index = piece.index ?? 0;
    const choice = choices.get(index) ?? { role: "assistant", content: [], calls: new Map() };
    choices.set(index, choice);
    addPiece(choice, piece);
  }
  return Array.from(choices.values(), ({ calls, ...message }) => ({ ...message, tool_calls: [...calls.values()] }));
}

/** The choices that a chunk adds to, with LangChain's and Anthropic's put into OpenAI's shape. */
function piecesOf(chunk: unknown): Data[] {
  if (!isObject(chunk)) return [];
  const { type, index, delta, content_block: block } = chunk;
  if (type === "AIMessageChunk") {
    const calls = listOf(chunk.tool_call_chunks).filter(isObject);
    const fragments = calls.map((call) => ({ ...call, function: { name: call.name, arguments: call.args } }));
    return [{ delta: { content: chunk.content, tool_calls: fragments } }];
  }
  if (type === "content_block_start" || type === "content_block_delta") {
    const call = { name: at(block, "name"), arguments: at(delta, "partial_json") };
    const isCall = (call.name ?? call.arguments) !== undefined;
    const fragments = isCall ? [{ index, id: at(block, "id"), function: call }] : [];
    return [{ delta: { content: at(block ?? delta, "text"), tool_calls: fragments } }];
  }
  return listOf(chunk.choices ?? chunk.candidates).filter(isObject);
}

function isChunk(chunk: unknown): boolean {
  if (at(chunk, "object") === "text_completion") return true;
  return at(chunk, "candidates") !== undefined || piecesOf(chunk).some((piece) => isObject(piece.delta));
}

function addPiece({ content, calls }: Choice, piece: Data): void {
  const delta = piece.delta ?? piece.message;
  for (const part of listOf(
    at(piece, "content", "parts") ?? at(delta, "content") ?? at(delta, "refusal") ?? piece.text,
  )) {
    content.push(part);
  }
  for (const fragment of listOf(at(delta, "tool_calls"))) {
    const index = at(fragment, "index");
    const call = calls.get(index) ?? { id: at(fragment, "id"), name: at(fragment, "function", "name"), arguments: "" };
    const more = at(fragment, "function", "arguments");
    if (typeof more === "string") call.arguments += more;
    calls.set(index, call);
  }
}
