import { type ColumnDef, type Extra, logicalColumn, type TableDef } from "../../schema/model.ts";
import { namesIn } from "./catalog/definition.ts";
import { kindAmong } from "./connect/errors.ts";
import type { Server } from "./connect/settings.ts";
import { additionOf } from "./dialect.ts";
import type { MysqlDriver } from "./driver.ts";
import { TABLE_OPTIONS } from "./row-width.ts";
import { knownCollation, mysqlType } from "./types.ts";

/** A column with its type here, and with only these parts of its definition. */
const bareSql = ({ dialect, server }: MysqlDriver, column: ColumnDef, parts: Partial<ColumnDef>): string =>
  dialect.columnSql({ name: column.name, type: mysqlType(logicalColumn(column), {}, server), ...parts });

/** Whether the server takes these definitions in a table, beside the plain columns that they name. */
async function understands(driver: MysqlDriver, like: TableDef, sql: string, own?: string): Promise<boolean> {
  // Before 8.0.16, MySQL reads a check and ignores it.
  if (driver.server.version < 80_016 && /^(\S.* )?CHECK \(/s.test(sql) && !own) return false;
  const names = namesIn(sql);
  const plain = like.columns
    .filter(({ name }) => name !== own && names.includes(name))
    .map((column) => bareSql(driver, column, { required: column.required }));
  const body = ["kirke_trial int", ...plain, sql];
  try {
    await driver.run(`create temporary table kirke_trial (${body}) ${TABLE_OPTIONS}`);
  } catch (error) {
    if (Object(error).code === "io") throw error;
    // These errors are about the trial, and not about what it tries.
    return kindAmong(["databaseDenied", "gtidsForbidIt", "temporaryFulltext"], error) !== undefined;
  }
  await driver.run("drop temporary table kirke_trial");
  return true;
}

async function adaptColumn(driver: MysqlDriver, like: TableDef, column: ColumnDef): Promise<ColumnDef> {
  const { name, default: given, generated } = column;
  const takes = (parts: Partial<ColumnDef>): Promise<boolean> =>
    understands(driver, like, bareSql(driver, column, parts), name);
  const adapted: ColumnDef = { ...column, clauses: [] };
  if (column.identity?.sequence) adapted.default = driver.server.mariadb ? given : undefined;
  else if (given?.sql?.startsWith("(") && !(await takes({ default: given })))
    adapted.default = { ...given, sql: undefined };
  if (generated?.sql && !(await takes({ generated }))) adapted.generated = {};
  for (const clause of column.clauses ?? []) {
    const sure = /^(on update|comment)/i.test(clause.sql!);
    const taken = sure || (await takes({ generated: adapted.generated, clauses: [clause] }));
    adapted.clauses!.push(taken ? clause : { what: clause.what ?? "NOT NULL" });
  }
  return adapted;
}

/** The options that a new table keeps, and those that it loses. Its engine, row format and next id are its own. */
function tableOptions(server: Server, options: string): { suffix: string; lost: Extra[] } {
  const [kept, lost] = [[] as string[], [] as Extra[]];
  for (const option of options.split("\n").filter(Boolean)) {
    const [name, value = ""] = option.split("=");
    const collation = name === "COLLATE" && knownCollation(value, server);
    if (collation) kept.push(`collate ${collation}`);
    else if (name!.startsWith("STATS_")) kept.push(option);
    else if (!/^(AUTO_INCREMENT=|ENGINE=InnoDB$|ROW_FORMAT=DYNAMIC$)/.test(option))
      lost.push({ what: `the table option ${option}` });
  }
  return { suffix: kept.join(" "), lost };
}

/**
 * Another MySQL's or MariaDB's table, less what this server does not understand, which a copy then lists. The two
 * differ in much and by version, so each doubtful part is tried in a temporary table.
 */
export async function adaptMysql(driver: MysqlDriver, like: TableDef): Promise<TableDef> {
  if (like.columns[0]?.type.engine !== "mysql") return like;
  const { suffix, lost } = tableOptions(driver.server, like.native?.suffix ?? "");
  const adapted: TableDef = { ...like, columns: [], indexes: [], extras: lost, native: { suffix } };
  const takes = async ({ sql }: Pick<Extra, "sql">): Promise<boolean> => {
    const addition = sql && additionOf(sql);
    return !addition || understands(driver, like, addition);
  };
  for (const column of like.columns) adapted.columns.push(await adaptColumn(driver, like, column));
  for (const extra of like.extras) adapted.extras.push((await takes(extra)) ? extra : { what: extra.what });
  for (const index of like.indexes) {
    const taken = await takes(index);
    adapted.indexes.push(taken ? index : { ...index, sql: undefined, clauses: index.clauses || "the options" });
  }
  return adapted;
}
