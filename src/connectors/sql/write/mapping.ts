import { spellingOf } from "../../../staging/source-text.ts";
import type { Staging } from "../../../staging/staging.ts";
import type { Table } from "../../../staging/table.ts";
import type { Input } from "../schema/model.ts";
import type { Route } from "./fit.ts";

/** The columns that go into text columns as their file has them: `1.1` must not become `1.10`. */
export function wantedAsWritten(table: Table, routes: readonly Route[]): string[] {
  return routes.flatMap(({ column: { name }, target: { type }, fitted, conversion }) => {
    const spelling = spellingOf(table, name);
    const isText = type.holds === "VARCHAR" && !type.numeral && fitted.type === "VARCHAR" && !conversion;
    return isText && spelling && !spelling.local ? name : [];
  });
}

/** The input with its rows staged. */
export async function stagedInput(input: Input, staging: Staging): Promise<Input> {
  const table = await staging.stage(await input.table());
  return { ...input, stream: undefined, table: async () => table };
}
