/** Puts a streamed response together again, since a match can lie across two chunks. */
import { isObject } from "../../text/json.ts";
import { at, type Data, listOf } from "./data.ts";

interface Choice {
  role: "assistant";
  content: unknown[];
  calls: Map<unknown, { id: unknown; name: unknown; arguments: string }>;
}

/** One message a choice, or nothing if these are not OpenAI's or Gemini's chunks. */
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

function piecesOf(chunk: unknown): Data[] {
  return listOf(at(chunk, "choices") ?? at(chunk, "candidates")).filter(isObject);
}

function isChunk(chunk: unknown): boolean {
  return at(chunk, "candidates") !== undefined || piecesOf(chunk).some((piece) => isObject(piece.delta));
}

function addPiece({ content, calls }: Choice, piece: Data): void {
  const delta = piece.delta ?? piece.message;
  for (const part of listOf(at(piece, "content", "parts") ?? at(delta, "content") ?? at(delta, "refusal"))) {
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
