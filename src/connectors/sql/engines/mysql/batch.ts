import { KirkeError } from "../../../../common/error.ts";
import { ORDINAL } from "../contract/bulk.ts";
import { errnoOf, ROW_TOO_WIDE } from "./connect.ts";
import { TABLE_OPTIONS } from "./row-width.ts";
import type { MysqlSession } from "./session.ts";

/** A batch table need not roll back, so it can be in an engine that takes wider rows than InnoDB does. */
export async function createBatch(session: MysqlSession, name: string, columns: string): Promise<void> {
  const create = `create temporary table ${name} (${columns})`;
  await session
    .run(`${create} ${TABLE_OPTIONS}`)
    .catch((error) =>
      errnoOf(error) === ROW_TOO_WIDE ? session.run(`${create} engine = MyISAM`) : Promise.reject(error),
    );
}

/** MySQL 5.7 has no window functions, and does not let a statement name a temporary table twice. */
export async function lastRowsByJoin(session: MysqlSession, batch: string, key: readonly string[]): Promise<string> {
  await createBatch(session, `${batch}_last`, `${ORDINAL} bigint primary key`);
  await session.run(`insert into ${batch}_last select max(${ORDINAL}) from ${batch} group by ${session.list(key)}`);
  return `(select b.* from ${batch} as b join ${batch}_last using (${ORDINAL}))`;
}

/** Even the most exact collation of MySQL 5.7 ignores trailing spaces, so one row would replace another. */
export async function refusePaddedKeys(session: MysqlSession, batch: string, key: readonly string[]): Promise<void> {
  for (const column of key) {
    const name = session.quote(column);
    const [padded] = await session.texts(
      `select ${name} from ${batch} where collation(${name}) = 'utf8mb4_bin' and ${name} like '% ' limit 1`,
    );
    if (!padded) continue;
    throw new KirkeError("data", `MySQL 5.7 cannot tell the key "${padded[0]}" from one with no space at its end`, {
      column,
      hint: "Trim the keys, or use MySQL 8.",
    });
  }
}
