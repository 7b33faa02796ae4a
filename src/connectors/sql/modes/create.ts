import { KirkeError } from "../../../common/error.ts";
import { quotedFew } from "../schema/names.ts";
import { hasRows } from "../write/table-write.ts";
import { append } from "./append.ts";
import type { WriteMode } from "./mode.ts";

/** The mode of a write that names none. It fills a table that is new or empty, and refuses one that has rows. */
export const create: WriteMode = {
  ...append,
  // A second write is refused and not added, so only a resume needs to know of the first.
  needsCommitToken: ({ resumable }) => resumable,
  async check(writes) {
    const full: string[] = [];
    for (const { session, target } of writes) if (await hasRows(session, target)) full.push(target.name);
    if (full.length === 0) return;
    const which = `${quotedFew(full)} already ${full.length === 1 ? "has" : "have"}`;
    throw new KirkeError("usage", `cannot write to ${writes[0]!.session.location.label}: ${which} rows`, {
      hint: 'Say what to do with them: mode "replace", "append", or "merge" with a key.',
    });
  },
};
