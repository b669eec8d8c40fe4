import type { Attributes } from "../otlp/value.ts";
import type { Dialect } from "./dialect.ts";
import { firstOf } from "./keys.ts";
import { stringsIn } from "./payload/data.ts";
import type { Decoder, Payload } from "./payload/decoder.ts";
import type { Message } from "./payload/message.ts";

/** Each search goes over the whole input, so their number must be bounded. */
const MOST_SEARCHES = 8;

/** A record's input, for telling an echo of it from an answer. Decoded only where there is doubt. */
export class History {
  readonly #input: Payload | undefined;
  readonly #text: string;
  #searches = 0;

  constructor(attributes: Attributes, dialects: readonly Dialect[], decoder: Decoder) {
    const found = firstOf(
      attributes,
      dialects.flatMap(({ prompts = [] }) => prompts),
    );
    this.#input = found && decoder.decode(found[0]);
    this.#text = stringsIn(this.#input?.value).join("");
  }

  /** Whether the input was this text and no more. */
  equals(text: string): boolean {
    return this.#text === text;
  }

  /**
   * A cut may have taken the last user message from a conversation, and then an earlier turn would pass for the answer.
   * @param isConversation whether a user message survives before this one
   */
  lacks({ texts: [text], calls: [call] }: Message, isConversation: boolean): boolean {
    const sample = text || call?.callId;
    if (!sample || !this.#text) return !isConversation;
    if (isConversation && (this.#input!.gap || typeof this.#input!.value === "string")) return false;
    return ++this.#searches <= MOST_SEARCHES && !this.#text.includes(sample.replace(/[\uD800-\uDBFF]$/, ""));
  }
}
