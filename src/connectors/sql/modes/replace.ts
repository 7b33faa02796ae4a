import { countRows } from "../engines/contract/driver.ts";
import { previewRows } from "../write/table-write.ts";
import { append } from "./append.ts";
import type { WriteMode } from "./mode.ts";

/** Deletes the table's rows and then appends, so the table keeps its definition, indexes, grants and views. */
export const replace: WriteMode = {
  ...append,
  events: ["insert", "delete"],
  needsCommitToken: () => false,
  async clear(parentsFirst, keys, leftOut) {
    const writes = parentsFirst.toReversed();
    const { bulk, driver, io } = writes[0]!.session;
    if (io.dryRun) {
      for (const write of writes) await previewRows(write, "deleted", "*", write.target.sql);
      return;
    }
    const tables = writes.map(({ def }) => def!);
    const counts = await bulk.clear(tables, keys, leftOut);
    for (const [at, { target, triggers, written }] of writes.entries()) {
      written.deleted = counts[at]!;
      // The rows of a child that was left out are meant to stay.
      if (!triggers || (leftOut.length > 0 && target.children)) continue;
      const left = await countRows(driver, target.sql);
      if (left > 0) io.notice(`a trigger kept the replace from emptying "${target.name}": ${left} of its rows stayed`);
    }
  },
};
