import { KirkeError, messageOf } from "../../../../../common/error.ts";

/** The server's numbers for the errors that Kirke acts on. */
const errnos = {
  databaseDenied: 1044,
  rowTooWide: 1118,
  tableDenied: 1142,
  noSuchTable: 1146,
  lockTimeout: 1205,
  deadlock: 1213,
  gtidsForbidIt: 1787,
  temporaryFulltext: 1796,
};
type Kind = keyof typeof errnos;

/** Which of these kinds the server's error behind one of Kirke's is, if any. */
export const kindAmong = <K extends Kind>(kinds: readonly K[], error: unknown): K | undefined =>
  kinds.find((kind) => errnos[kind] === Object(Object(error).cause).errno);

/** Waits for `work`, and gives the kind of its error if that is one of these. Any other error is thrown. */
export const tolerating = <K extends Kind>(kinds: readonly K[], work: Promise<unknown>): Promise<K | undefined> =>
  work.then(
    () => undefined,
    (error) => kindAmong(kinds, error) ?? Promise.reject(error),
  );

const hints: Record<number, string> = {
  [errnos.rowTooWide]:
    "Split the columns over two tables. A user with SESSION_VARIABLES_ADMIN can make a wider table, as long as each row fits.",
  [errnos.gtidsForbidIt]:
    "With GTIDs on, MySQL 5.7 has no temporary tables in a transaction. A merge, a dry run and `returning` need MySQL 8 there.",
  1173: 'The server demands a primary key. Name one, as in key: "id".',
  3750: 'The server demands a primary key. Name one, as in key: "id".',
};

/** A server's message, with the row and the column that it names. */
export function rowError(code: "data" | "task" | "io", message: string, cause?: unknown): KirkeError {
  const row = Number(/ at row (\d+)/.exec(message)?.[1]) || undefined;
  const column = /column (?:`[^`]*`\.`[^`]*`\.)?['`](.*?)['`]/i.exec(message)?.[1];
  return new KirkeError(code, message, { row, column, cause, hint: hints[Object(cause).errno] });
}

export function mysqlError(cause: unknown): KirkeError {
  if (cause instanceof KirkeError) return cause;
  const { sqlState, errno = 0, fatal } = cause as { sqlState?: string; errno?: number; fatal?: boolean };
  if (fatal || /closed state/.test(messageOf(cause)))
    return new KirkeError("io", `the connection was lost: ${messageOf(cause)}`, { cause });
  // A full disk or table, a lock that was waited on too long, a killed connection.
  const passing = /^(08|40|70)/.test(sqlState ?? "") || [3, 1021, 1114, 1205, 1927].includes(errno);
  return rowError(passing ? "io" : /^(2[23]|01)/.test(sqlState ?? "") ? "data" : "task", messageOf(cause), cause);
}
