import { type ColumnDef, type Default, parseDefault } from "../../../schema/model.ts";
import type { Server } from "../connect/settings.ts";
import { parseType } from "../native-types.ts";
import { after, textOfLiteral, unescaped } from "./definition.ts";

/** A row of information_schema.columns. */
export interface ColumnFacts {
  name: string;
  type: string;
  nullable: boolean;
  fallback: string | null;
  extra: string;
  formula?: string | null;
  collation?: string;
}

/** SQL from information_schema, which MySQL escapes once more. Undefined if it may have been garbled. */
function catalogSql(server: Server, text: string): string | undefined {
  if (/[^ -~]|\?/.test(text)) return undefined;
  return server.mariadb || server.version < 80_000 ? text : unescaped(text);
}

/** MariaDB gives a default as SQL. MySQL gives a literal's bare value, and marks an expression. */
function catalogDefault(server: Server, { fallback, extra, type }: ColumnFacts): string | undefined {
  if (/binary/.test(type)) return undefined;
  if (extra.includes("DEFAULT_GENERATED") || (server.mariadb && fallback![0] !== "'"))
    return catalogSql(server, fallback!);
  if (server.mariadb || (/^(bit|timestamp|datetime)/.test(type) && /^[bc]/i.test(fallback!))) return fallback!;
  return `'${fallback!.replace(/['\\]/g, "$&$&")}'`;
}

function defaultOf(printed: string | undefined, type: string): Default | undefined {
  if (printed === undefined) return {};
  const bits = /^bit/.test(type) && /^b'([01]+)'$/.exec(printed)?.[1];
  if (bits) return { sql: printed, value: String(BigInt(`0b${bits}`)) };
  const text = /^\(?(?:_utf8\w*)?('(?:[^'\\]|\\.|'')*')\)?$/s.exec(printed)?.[1];
  const parsed = text ? { value: textOfLiteral(text) } : parseDefault(printed);
  // MySQL wants parentheses around all but the time and a literal, and around a literal too for a long type.
  const literal = /^(-?\d|[xb]?')/.test(printed) && !/^(\w*(text|blob)|json)/.test(type);
  const bare = literal || printed[0] === "(" || (parsed as Default | undefined)?.clock === "now";
  return parsed && { ...parsed, sql: bare ? printed : `(${printed})` };
}

function clausesOf({ extra, formula, nullable }: ColumnFacts, words: readonly string[]): ColumnDef["clauses"] {
  const onUpdate = /on update [^\s,]+/i.exec(extra)?.[0];
  const [srid, comment] = [after(words, "SRID"), after(words, "COMMENT")];
  return [
    formula && !nullable && !formula.startsWith("ROW ") ? { sql: "not null" } : [],
    onUpdate ? { sql: onUpdate, what: "ON UPDATE CURRENT_TIMESTAMP" } : [],
    srid ? { sql: `srid ${srid}`, what: `SRID ${srid}` } : [],
    extra.includes("INVISIBLE") ? { sql: "invisible", what: "INVISIBLE" } : [],
    comment ? { sql: `comment ${comment}` } : [],
  ].flat();
}

/** `words` are the column's in SHOW CREATE TABLE, if that could be read. `next` is the table's next id. */
export function columnOf(
  server: Server,
  facts: ColumnFacts,
  words: readonly string[] | undefined,
  next: string | undefined,
): ColumnDef {
  const { name, type, fallback, extra, formula } = facts;
  const column: ColumnDef = {
    name,
    type: parseType(type, facts.collation),
    required: !facts.nullable,
    clauses: clausesOf(facts, words ?? []),
  };
  if (formula) {
    const sql = words ? after(words, "AS") : catalogSql(server, formula);
    const kind = /VIRTUAL/.test(extra) ? "virtual" : "stored";
    const versioning = /^ROW (START|END)$/.test(formula);
    column.generated = { sql: sql && !versioning ? `generated always as (${sql}) ${kind}` : undefined };
  } else if (extra.includes("auto_increment")) column.identity = { next };
  else if (fallback !== null && !(server.mariadb && fallback === "NULL"))
    column.default = defaultOf((words && after(words, "DEFAULT")) ?? catalogDefault(server, facts), type);
  return column;
}
