import { INERT } from "../../read/params.ts";
import { type Dialect, signsDiffer, standardDialect } from "../contract/dialect.ts";
import { affinityOf } from "./types.ts";

export const sqliteDialect: Dialect = {
  ...standardDialect,
  inlineKeys: ["primary", "constraint", "foreign"],
  // Outside a STRICT table, ANY would turn text into numbers.
  typeSql: ({ type }) => (/^any$/i.test(type) ? "" : type),
  identitySql: () => "primary key autoincrement",
  defaultSql(column) {
    const zoned = column.default?.clock && column.type.type === "TIMESTAMPTZ";
    return zoned ? "(datetime('now') || '+00:00')" : standardDialect.defaultSql(column);
  },
  createSql(table, foreignKeys) {
    // An identity column declares the primary key itself.
    const numbered = table.columns.some(({ identity }) => identity);
    const indexes = table.indexes.filter(({ kind }) => !numbered || kind !== "primary");
    return standardDialect.createSql.call(this, { ...table, indexes }, foreignKeys);
  },
  verbatimSql({ native }, foreignKeys) {
    const references = native?.create?.replace(INERT, " ").match(/\breferences\b/gi)?.length ?? 0;
    return references === foreignKeys.length ? native?.create : undefined;
  },

  differs(a, b, { type }) {
    const unequal = `${a} is not ${b} collate binary`;
    // Only a column with no affinity keeps the sign of a zero.
    return affinityOf(type) === "none" ? `(${unequal} or ${signsDiffer(a, b)})` : unequal;
  },
  // A table's own ON CONFLICT clause could otherwise drop rows without a word.
  insertSql: (...parts) => standardDialect.insertSql(...parts).replace("insert", "insert or abort"),
  updateSql: (...parts) => standardDialect.updateSql(...parts).replace("update", "update or abort"),
};
