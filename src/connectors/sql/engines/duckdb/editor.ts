import { quoteName, quoteText } from "../../../../common/quote.ts";
import type { Driver } from "../contract/driver.ts";
import { type SchemaEditor, standardEditor } from "../contract/editor.ts";
import { dialect } from "./dialect.ts";

export const duckdbEditor = (driver: Driver): SchemaEditor => ({
  ...standardEditor(driver, dialect),
  prerequisites: async ({ schema }) => (schema ? [`create schema if not exists ${quoteName(schema)}`] : []),
  holdKeys: async () => async () => {},
  // A new identity column gets its sequence here, when the first free number is known.
  async advance(table, columns) {
    for (const { name, identity } of columns) {
      const [[top] = []] = await driver.texts(
        `select greatest(max(${quoteName(name)}), ${BigInt(identity!.next ?? 1) - 1n}) from ${table.sql}`,
      );
      if (identity!.sequence) {
        const sequence = quoteText(identity!.sequence);
        await driver.run(`select setval(${sequence}, greatest(nextval(${sequence}) - 1, ${top}, 1))`);
        continue;
      }
      const sequence = dialect.newTable(`${table.name}_${name}_seq`, table.schema).sql;
      await driver.run(`create or replace sequence ${sequence} start ${BigInt(top!) + 1n};
        alter table ${table.sql} alter ${quoteName(name)} set default nextval(${quoteText(sequence)})`);
    }
  },
});
