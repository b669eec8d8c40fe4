import { execFileSync } from "node:child_process";

/** Tests run the built command, as users do, so it must match the source. Type errors are `npm run typecheck`'s job. */
export default function build() {
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "--noCheck", "--incremental"], {
    stdio: "inherit",
  });
}
