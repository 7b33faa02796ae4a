import { insertBatch, loadBatch, refuseDuplicates } from "../write/batch.ts";
import type { WriteMode } from "./mode.ts";

/** Adds the rows to those that the table has. */
export const append: WriteMode = {
  events: ["insert"],
  keyed: false,
  needsCommitToken: () => true,
  async load(write, table, rows) {
    const { session, options, written, isNew } = write;
    // A batch table lets a dry run check the rows, and lets `returning` tell them from the table's older ones.
    if (session.io.dryRun || (options.returning && !isNew)) {
      const batch = await loadBatch(write, table, rows);
      if (session.io.dryRun) await refuseDuplicates(write, batch);
      return insertBatch(write, batch);
    }
    const { stored, skipped } = await rows.send(table.sql, isNew && !table.native?.partitions);
    written.rows = written.inserted = stored;
    write.skipped = skipped;
    write.stored = `from ${table.sql} as t`;
  },
};
