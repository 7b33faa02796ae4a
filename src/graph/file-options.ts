interface FileOptions {
  /** Overrides the extension: csv, tsv, json, jsonl, geojson, yaml, parquet, xlsx, lines, text or bytes. */
  format?: string;
  /** The sheet of a workbook. */
  sheet?: string;
  /** The character between the fields of a CSV file. */
  delimiter?: string;
  /** Whether the first row holds column names rather than data. */
  header?: boolean;
  /** The character encoding of a text file, such as "windows-1252". */
  encoding?: string;
  /** The decimal mark of the numbers in a CSV file. */
  decimal?: "." | ",";
}

/** Options for files, wherever they lie. Each overrides something that is otherwise worked out from the file. */
export interface FileReadOptions extends FileOptions {
  /** The dotted path to the rows inside a JSON or YAML wrapper. */
  rows?: string;
  /** The number of lines, or rows of a sheet, above the header. */
  skipLines?: number;
  /** The character that quotes a CSV field, or "" for none. */
  quote?: string;
  /** The character that makes the quote, delimiter or line break after it plain text, if quotes are not doubled. */
  escape?: string;
  /** How a CSV file spells its dates, such as "DD/MM/YYYY". */
  dateFormat?: string;
  /** Words that stand for NULL in a CSV file or a sheet, such as "N/A". */
  nulls?: string | readonly string[];
  /** `false` reads every CSV column that `schema` does not name as text. */
  inferTypes?: boolean;
  /** Keeps the rows that have no value in any column. */
  keepEmptyRows?: boolean;
  /** Takes every line under the header for a row, notes too, and fills short ones with NULL. */
  padRows?: boolean;
}

export interface FileWriteOptions extends FileOptions {
  /** Writes CSV for a spreadsheet to open: a byte-order mark, and a `'` before text that would run as a formula. */
  spreadsheet?: boolean;
  lineEnding?: "\n" | "\r\n";
}
