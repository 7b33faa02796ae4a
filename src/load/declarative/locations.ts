import { isDatabase, parseLocation } from "../../connectors/location.ts";
import type { Location } from "../../graph/builtins.ts";
import { KirkeError } from "../../graph/error.ts";
import { readOptionNames, writeOptionNames } from "../../graph/io-options.ts";
import { tasksIn } from "../../graph/nested-tasks.ts";
import { Task } from "../../graph/task.ts";
import { plainOptionNames } from "./declarations.ts";
import { type Fields, type Form, fieldsOf, refuse } from "./form.ts";
import { formatHoneySql } from "./honeysql.ts";
import type { Dialect } from "./honeysql-expression.ts";
import type { Values } from "./values.ts";

/** The arguments of a `read` or a `write`. */
export interface Place {
  location: Location;
  options: Record<string, unknown>;
}

export const optionNamesFor = { read: readOptionNames, write: writeOptionNames };

const addressKeys = ["dbtype", "dbname", "host", "port"];
const credentialKeys = ["url", "jdbcUrl", "username", "user", "password", ...addressKeys];

/** Computes a value now if it can, and otherwise once the params in `input` are known. */
function derive<I, O>(input: I, version: string, compute: (input: I) => O): O | Task<O> {
  if (tasksIn(input).length === 0) return compute(input);
  return new Task({ kind: "pipe", input, run: compute }, { version });
}

function addressOf({ dbtype, dbname, host = "localhost", port }: Record<string, unknown>): string {
  if (dbtype === "sqlite" || dbtype === "duckdb") return `${dbtype}:${dbname}`;
  return `${dbtype}://${host}${port ? `:${port}` : ""}/${encodeURIComponent(String(dbname))}`;
}

function dialectOf(url: unknown): Dialect {
  const location = parseLocation(url);
  if (isDatabase(location)) return location.kind as Dialect;
  throw new KirkeError("usage", `a HoneySQL query needs a database, and ${location.label} is not one`);
}

function queryOptions(query: Form | undefined, location: unknown, values: Values): object {
  // next.jdbc's vector of a statement and its values.
  if (query?.kind === "list") {
    const [text, ...params] = query.items.map((item) => values.data(item));
    return { query: text, params };
  }
  if (
    query?.kind !== "map" ||
    values.reference(query) ||
    /^https?:/i.test(typeof location === "string" ? location : "")
  )
    return {};
  const { query: text, params } = formatHoneySql(query, "postgres", values);
  return { query: derive(location, text, (url) => formatHoneySql(query, dialectOf(url), values).query), params };
}

function locationOf(form: Form, fields: Fields, values: Values): Location {
  const url = fields.url ?? fields.jdbcUrl;
  if (url) return values.text(url, "a url");
  if (fields.dbtype && fields.dbname) return derive(values.options(fields, addressKeys), "address", addressOf);
  return refuse(form, "this location has no url");
}

/** A location in any of its forms. `shared` holds the options that its task gives to all its locations. */
export function placeOf(form: Form, use: "read" | "write", shared: Fields, values: Values): Place {
  const names = [...optionNamesFor[use], ...plainOptionNames];
  const what = use === "read" ? "an input location" : "an output location";
  const isBare = form.kind !== "map" || values.reference(form);
  const own = isBare ? { url: form } : fieldsOf(form, what, ["url", "dbCreds", ...names]);
  const fields: Fields = { ...shared, ...fieldsOf(own.dbCreds, "db-creds", credentialKeys), ...own };
  fields.username ??= fields.user;
  try {
    const location = locationOf(form, fields, values);
    if (typeof location === "string") parseLocation(location);
    const query = queryOptions(fields.query, location, values);
    const plain = values.options(
      fields,
      names.filter((name) => !(name in query)),
    );
    return { location, options: { ...plain, ...query } };
  } catch (error) {
    if (error instanceof KirkeError) error.site ??= form.site;
    throw error;
  }
}
