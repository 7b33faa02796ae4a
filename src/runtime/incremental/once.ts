import { KirkeError } from "../../common/error.ts";
import { stringifyJson } from "../../common/json.ts";
import { quoteName } from "../../common/quote.ts";
import type { TaskOptions } from "../../graph/task-options.ts";
import { refuseAmbiguous } from "../../staging/ambiguous.ts";
import { readRows } from "../../staging/read-rows.ts";
import type { Staging } from "../../staging/staging.ts";
import { numbered, ROW_NUMBER, rowsFrom, type StagedTable } from "../../staging/table.ts";
import { stageItems } from "../../staging/table-writer.ts";
import { userError } from "../failure.ts";
import { type Result, stagedTableOf } from "../result.ts";
import type { TaskContext } from "../task-context.ts";
import { stateKey, targetOf } from "./identity.ts";
import { loadKeys, optionColumn, rememberKeys, stableText } from "./key-set.ts";

const MOST_PARTS = 32;
const KEY = '"kirke key"';

type Once = NonNullable<TaskOptions["once"]>;

/** A query of the table's rows with their keys. */
async function withKeys(staging: Staging, table: StagedTable, once: Once): Promise<string> {
  const action = "tell which keys of `once` were sent";
  if (typeof once === "function") {
    let row = 0;
    const keyOf = (item: unknown): string | null => {
      row++;
      const key = once(item) ?? null;
      if (key instanceof Promise) throw new KirkeError("usage", "the function of `once` cannot be async");
      return key === null || typeof key === "string" ? key : stringifyJson(key);
    };
    async function* keys(): AsyncGenerator<unknown[]> {
      for await (const { rows } of readRows(staging, table)) yield rows.map(keyOf);
    }
    const made = await stageItems(staging, keys()).catch((error) => Promise.reject(userError(error, { row })));
    const keyed = `select * from (${table.sql}) positional join (select value as ${KEY} from (${made.sql}))`;
    for (const column of table.columns) {
      const inKey = `select * from (${keyed}) where contains(${KEY}, trim(${quoteName(column.name)}))`;
      await refuseAmbiguous(staging, { columns: [column], sql: inKey }, column, action);
    }
    return keyed;
  }
  const names = [once].flat();
  for (const column of table.columns.filter(({ name }) => names.includes(name)))
    await refuseAmbiguous(staging, table, column, action);
  const texts = names.map((name) =>
    stableText(optionColumn(table.columns, name, `\`once\` names the column "${name}", which the rows lack`)),
  );
  const several = `case when ${texts.map((text) => `${text} is not null`).join(" or ")} then cast(to_json([${texts.join(", ")}]) as VARCHAR) end`;
  return `select *, ${texts.length === 1 ? texts[0] : several} as ${KEY} from (${table.sql})`;
}

export interface Unsent {
  rows: Result;
  /** Queues their keys to be remembered once the effect commits, less those of the rows at the `rejected` positions. */
  remember(rejected?: readonly number[]): Promise<void>;
}

/** The rows whose keys this effect has not yet sent, the first of each. */
export async function unsent(context: TaskContext, result: Result, once: Once, tables: number): Promise<Unsent> {
  if (tables > 1) throw new KirkeError("usage", "`once` applies to a write of one table");
  const { run, node, staging } = context;
  const table = await stagedTableOf(result, staging);
  if (table.count === 0) return { rows: { kind: "table", table, incremental: true }, async remember() {} };
  const target = targetOf(run, node.task);
  const label = Array.isArray(target) && typeof target[0] === "string" ? target[0] : "";
  const key = stateKey(run, node, "once", target ?? run.pipeline, label);
  const [keyed, known] = await Promise.all([withKeys(staging, table, once), loadKeys(context, key)]);
  await staging.allowMoreMemory();
  // Only keys are joined, and rows are numbered, which takes one thread, only if some must be told apart.
  const fresh = staging.tableName();
  const keys = `select ${KEY} as key from (${keyed})`;
  const count = await staging.run(
    `create table ${fresh} as select distinct key from (${keys}) ${known ? `anti join (${known.sql}) using (key)` : ""}`,
  );
  const firstRows = `select min(${ROW_NUMBER}) as n from ${numbered({ sql: keys })}`;
  if ((await staging.run(`select count(*) from ${fresh} where key is null`)) > 0) {
    const row = await staging.run(`${firstRows} where key is null`);
    const column = typeof once === "string" ? once : undefined;
    throw new KirkeError("data", "a row has no key for `once`", { row, column });
  }
  const compacts = known !== undefined && known.parts >= MOST_PARTS && count > 0;
  const outcome = (rows: StagedTable): Unsent => ({
    rows: { kind: "table", table: rows, incremental: true },
    async remember(rejected = []) {
      const sent =
        rejected.length === 0
          ? `select key from ${fresh}`
          : `select ${KEY} as key from ${numbered({ sql: await withKeys(staging, rows, once) })}
            where ${ROW_NUMBER} not in (select unnest(${staging.bind(rejected)}))`;
      await rememberKeys(context, key, `${sent}${compacts ? ` union all ${known.sql}` : ""}`, !compacts);
    },
  });
  if (count === table.count) return outcome(table);
  context.rejects.partial = known !== undefined;
  context.notice(`${table.count - count} of ${table.count} rows were left out: their keys were already sent`);
  const rows =
    count === 0
      ? `(${table.sql}) where false`
      : `${numbered(table)} where ${ROW_NUMBER} in (${firstRows} semi join ${fresh} using (key) group by key) order by ${ROW_NUMBER}`;
  return outcome(await staging.stage({ ...rowsFrom(table, rows), document: undefined, definition: undefined }));
}
