// A CSV export as a German spreadsheet saves it (Windows-1252, titles, semicolons, decimal commas) becomes a workbook
// and a Parquet archive. Running it again changes neither.
import { param, read, sql, write } from "kirke";

export const from = param({ default: "fixtures/sales-export.csv" });

// The schema says what a good row is. The one whose takings are a word goes to `rejects`, with its line.
export const sales = read(from, {
  schema: { PLZ: "text", Datum: "date", Umsatz: "decimal(12,2)" },
  onError: "skip",
});

export const totals = sql`
  select PLZ, Filiale, sum(Umsatz) as Umsatz, sum(Kunden) as Kunden
  from ${sales} group by all order by PLZ`;

export const report = {
  days: write(sales, "out/sales.xlsx", { sheet: "Days" }),
  totals: write(totals, "out/sales.xlsx", { sheet: "Totals" }),
};

export const archive = write(sales, "out/sales.parquet", { mode: "merge", key: ["PLZ", "Datum"] });
