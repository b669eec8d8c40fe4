/** What can be scanned of data that has no known shape. */
import { type Data, stringsIn } from "./data.ts";
import { speakerOf } from "./message.ts";

const NOT_AN_ANSWER =
  /prompt|^inputs?$|instruction|^system|^messages$|history|^tools?$|^context$|reasoning|think|thought/i;
const METADATA = /^(?:id|type|role|model|object|status|name)$|(?:_id|_at|_reason|_fingerprint|signature)$/i;

function isNotAnAnswer(key: string, owner: Data): boolean {
  return NOT_AN_ANSWER.test(key) || (speakerOf(owner) ?? "assistant") !== "assistant";
}

/** The strings, apart from metadata and those that a key or a role shows to be no answer. */
export function salvage(value: unknown): string | undefined {
  return stringsIn(value, (key, owner) => METADATA.test(key) || isNotAnAnswer(key, owner)).join("\n") || undefined;
}

export function mayEchoInput(value: unknown): boolean {
  let isSeen = false;
  stringsIn(value, (key, owner) => (isSeen ||= isNotAnAnswer(key, owner)));
  return isSeen;
}
