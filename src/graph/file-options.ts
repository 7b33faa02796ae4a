/** Options for files, wherever they lie. */
export interface FileReadOptions {
  /** Overrides the format that the extension gives. */
  format?: string;
  /** The dotted path to the rows inside a JSON or YAML wrapper. */
  rows?: string;
  sheet?: string;
}

export interface FileWriteOptions {
  format?: string;
  sheet?: string;
}

export const fileReadOptionNames: readonly (keyof FileReadOptions)[] = ["format", "rows", "sheet"];
export const fileWriteOptionNames: readonly (keyof FileWriteOptions)[] = ["format", "sheet"];
