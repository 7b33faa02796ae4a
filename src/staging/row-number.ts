import type { Table } from "./table.ts";

export const ROW_NUMBER = '"kirke row"';

/** A subquery of the rows, with their positions from 1 in the column `ROW_NUMBER`. */
export const numbered = ({ sql }: Pick<Table, "sql">): string =>
  `(select *, row_number() over () as ${ROW_NUMBER} from (${sql}))`;
