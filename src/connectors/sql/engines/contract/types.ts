import type { Column } from "../../../../staging/table.ts";
import { typeInfo } from "../../../../types/logical.ts";
import { type Fitted, fitValue } from "../../schema/fit.ts";
import type { ColumnDef, NativeType } from "../../schema/model.ts";

export interface TypeHints {
  /** The usual type failed to hold a value. */
  roomier?: boolean;
  /** The column is in a key, which has this many columns. */
  keyWidth?: number;
  /** The table's text columns have more declared characters than a row may. */
  wideRow?: boolean;
}

/** How logical types map to an engine's own, and what those hold. */
export interface TypeMap {
  /** The type for a length of time, where `typeFor` would not choose it for an INTERVAL. */
  readonly duration?: NativeType;
  /** The type that takes any value that travels as text, just as its source prints it. */
  readonly anyText?: string;
  /** Learns which user-defined types the database has, before `typeFor` is asked. Gives a notice for each that it lacks. */
  study(columns: readonly Column[]): Promise<string[]>;
  typeFor(column: Column, hints: TypeHints): NativeType;
  /** A new table's columns, narrower if the server would find its rows too wide. `levels` says how far each was loosened. */
  fitRow(table: string, columns: ColumnDef[], levels: readonly number[]): { columns: ColumnDef[]; notice?: string };
  /** DuckDB's SQL that converts a column to a type, and says which values the type would refuse, round or cut short. */
  fit(reference: string, column: Column, type: NativeType): Fitted;
  /** DuckDB's SQL that is true for the values that the type may refuse or rewrite though `fit` passes them, if any. */
  unchecked(reference: string, type: NativeType): string | undefined;
  /** Whether the database can number the rows in this column of a table with this primary key. */
  canNumber(column: ColumnDef, primary: readonly string[]): boolean;
  /** False if the column may take two different texts for equal, as one that ignores case does. */
  comparesExactly(column: ColumnDef): boolean;
}

export const standardTypes: Omit<TypeMap, "typeFor"> = {
  study: async () => [],
  fitRow: (_table, columns) => ({ columns }),
  fit: fitValue,
  unchecked: () => undefined,
  canNumber: ({ name, type }, primary) => typeInfo(type.holds).kind === "integer" && primary[0] === name,
  comparesExactly: ({ type }) => type.holds !== "VARCHAR" || type.numeral !== undefined,
};
