/** Options for reaching a database. */
export interface DatabaseOptions {
  username?: string;
  password?: string;
}

export interface DatabaseReadOptions extends DatabaseOptions {
  table?: string;
  /** SQL in the database's own dialect, with its own placeholders for `params`. */
  query?: string;
  params?: readonly unknown[];
}

export interface DatabaseWriteOptions extends DatabaseOptions {
  table?: string;
  addColumns?: boolean;
  /** Makes the stored rows the task's result: all their columns, or the ones named. */
  returning?: boolean | readonly string[];
}

export interface DatabaseExecuteOptions extends DatabaseOptions {
  params?: readonly unknown[];
}

/** Options for copying a whole database, besides `tables`. */
export interface DatabaseCopyOptions {
  /** The only tables to copy. */
  include?: readonly string[];
}

const shared = ["username", "password"] as const;
export const databaseReadOptionNames: readonly (keyof DatabaseReadOptions)[] = [...shared, "table", "query", "params"];
export const databaseWriteOptionNames: readonly (keyof DatabaseWriteOptions)[] = [
  ...shared,
  "table",
  "addColumns",
  "returning",
];
export const databaseExecuteOptionNames: readonly (keyof DatabaseExecuteOptions)[] = [...shared, "params"];
export const databaseCopyOptionNames: readonly (keyof DatabaseCopyOptions)[] = ["include"];
