/** A digest of what was delivered makes a record count, though it has no other GenAI key. */
import type { Dialect } from "../dialect.ts";
import { DIGEST_KEY } from "../outputs.ts";

export const evidence: Dialect = { keys: [DIGEST_KEY] };
