import { KirkeError } from "../../common/error.ts";
import { stringifyJson } from "../../common/json.ts";
import { parseLocation } from "../../connectors/parse-location.ts";
import { engines } from "../../connectors/registry.ts";
import { type QuerySyntax, standardSyntax } from "../../connectors/sql/engines/contract/query-syntax.ts";
import { INERT } from "../../connectors/sql/read/params.ts";
import { replaceTasks } from "../../graph/nested-tasks.ts";
import type { Task } from "../../graph/task.ts";
import { type Fields, type Form, isNil } from "./form.ts";
import { formatHoneySql } from "./honeysql.ts";
import { Constants } from "./sql-constants.ts";
import { derive } from "./steps.ts";
import type { Values } from "./values.ts";

const placeholders = new RegExp(`${INERT.source}|\\?\\?|\\?(?!\\d)|(?<![\\w$])\\$\\d+`, "gi");

function syntaxOf(url: unknown): QuerySyntax {
  const location = parseLocation(url);
  const engine = engines.find((other) => other === location.descriptor);
  if (engine) return engine.syntax;
  throw new KirkeError("usage", `a query needs a database, and ${location.label} is not one`);
}

/** SQL with its values in place of `?` or `$1`. If they do not match up, all are bound and the database has its say. */
function formatStatement(sql: string, forms: readonly Form[], constants: Constants, values: Values): string {
  const found = (sql.match(placeholders) ?? []).filter((token) => /^(\?|\$\d+)$/.test(token));
  const numbers = new Set(found.filter((token) => token !== "?").map((token) => Number(token.slice(1))));
  const count = numbers.size > 0 ? Math.max(...numbers) : found.length;
  if (constants.isTemplate || count === 0 || count !== forms.length) {
    for (const form of forms) constants.bind(values.data(form));
    return sql;
  }
  // The dialects disagree on where a string or a comment ends around these, so text must not go into such SQL.
  const takesText = !/[\\#[]|\/\*/.test(sql);
  let next = 0;
  return sql.replace(placeholders, (token) => {
    if (token === "??" && numbers.size === 0) return "?";
    if (!(numbers.size > 0 ? /^\$\d+$/ : /^\?$/).test(token)) return token;
    const form = forms[token === "?" ? next++ : Number(token.slice(1)) - 1];
    if (!form) return token;
    const value = values.data(form);
    const binds = typeof value === "string" && !takesText;
    return binds ? constants.bind(value) : ` ${constants.write(value, values.typeOf(form))} `;
  });
}

/** How to write the `:query` of a location, if it is a HoneySQL map, or SQL with values. */
function writerOf({ query, params }: Fields, values: Values): ((constants: Constants) => string) | undefined {
  if (query?.kind === "map" && !values.reference(query)) return (constants) => formatHoneySql(query, constants, values);
  // A vector is next.jdbc's: a statement and its values.
  const [sql, ...forms] =
    query?.kind === "list" ? query.items : query && params?.kind === "list" ? [query, ...params.items] : [];
  if (sql?.kind !== "atom" || isNil(sql)) return undefined;
  return (constants) => formatStatement(String(sql.value), forms, constants, values);
}

/** The options of a read for its `:query`, where they are not just its own fields. */
export function queryOptions(fields: Fields, location: unknown, values: Values): object {
  if (typeof location === "string" && /^https?:/i.test(location)) return {};
  const write = writerOf(fields, values);
  if (!write) {
    const [query, ...params] = fields.query?.kind === "list" ? (values.data(fields.query) as unknown[]) : [];
    return query ? { query, params } : {};
  }
  const template = new Constants(standardSyntax);
  const version = write(template);
  const inputs: Task<unknown>[] = [];
  // Which values are bound depends on neither the dialect nor the params' values.
  const noteInputs = (value: unknown): unknown => replaceTasks(value, (param) => void inputs.push(param)) ?? null;
  const draft = new Constants(standardSyntax, noteInputs);
  const text = write(draft);
  const query = derive({ location, inputs }, stringifyJson([version, text]), (given) => {
    const resolve = (value: unknown): unknown => replaceTasks(value, (param) => given.inputs[inputs.indexOf(param)]);
    return write(new Constants(syntaxOf(given.location), resolve));
  });
  if (!fields.cursor) return { query, params: draft.params };
  const templateText = derive(location, version, (url) => write(new Constants(syntaxOf(url))));
  return { query, params: draft.params, template: { query: templateText, params: template.params } };
}
