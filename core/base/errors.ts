/** A mistake that the user can mend. The command line prints its message alone, with no stack. */
export class UserError extends Error {
  override name = "UserError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Names an error without its message, which may quote the text that was being handled. */
export function classOf(error: unknown): string {
  return error instanceof Error ? error.name : "Error";
}

export function codeOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}
