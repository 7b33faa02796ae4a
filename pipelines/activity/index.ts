// A reusable activity: a function from config to a task, under the name and version of its package.
import { createHmac } from "node:crypto";
import { defineTask, type Row, type Rows, type Task } from "kirke";
import manifest from "./package.json" with { type: "json" };

export interface Config {
  rows: Task<Rows | readonly Row[]> | readonly Row[];
  columns: readonly string[];
  /** Usually a secret param. The same key gives the same pseudonyms, so they still join. */
  key: Task<string>;
}

/** Replaces each value in `columns` with a pseudonym. NULL stays NULL. */
export function pseudonymize({ rows, columns, key }: Config): Task<Rows> {
  return defineTask({
    id: manifest.name,
    version: manifest.version,
    each: rows,
    parallel: true,
    needs: { key },
    run(row, { key }) {
      const changed = { ...row };
      for (const column of columns) {
        if (!(column in row)) throw new Error(`there is no column "${column}" to pseudonymize`);
        if (row[column] !== null) changed[column] = createHmac("sha256", key).update(String(row[column])).digest("hex");
      }
      return changed;
    },
  });
}
