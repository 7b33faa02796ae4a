import { insertBatch, loadBatch } from "../write/batch.ts";
import { updateFromBatch } from "../write/batch-update.ts";
import type { WriteMode } from "./mode.ts";

/** Updates the rows whose key the table has, where they differ, and inserts the others. */
export const merge: WriteMode = {
  events: ["insert", "update"],
  keyed: true,
  needsCommitToken: () => false,
  async load(write, table, rows) {
    const batch = await loadBatch(write, table, rows);
    write.written.updated = 0;
    if (!write.isNew) await updateFromBatch(write, batch);
    await insertBatch(write, batch);
  },
};
