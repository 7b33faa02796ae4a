import { parseLocation } from "../../connectors/parse-location.ts";
import { descriptorFor } from "../../connectors/registry.ts";
import type { LocationInput } from "../../graph/builtins.ts";
import { readOptionNames, writeOptionNames } from "../../graph/option-kinds.ts";
import { definedAt } from "../../graph/task.ts";
import { plainOptionNames } from "./declarations.ts";
import { type Fields, type Form, fieldsOf, refuse } from "./form.ts";
import { queryOptions } from "./query.ts";
import { derive } from "./steps.ts";
import type { Values } from "./values.ts";

/** The arguments of a `read` or a `write`. */
type Place = { location: LocationInput; options: Record<string, unknown> };

export const optionNamesFor = { read: readOptionNames, write: writeOptionNames };

const addressKeys = ["dbtype", "dbname", "host", "port"];
const credentialKeys = ["url", "jdbcUrl", "username", "user", "password", ...addressKeys];

function addressOf({ dbtype, dbname, host = "localhost", port }: Record<string, unknown>): string {
  if (descriptorFor(String(dbtype))?.capabilities.local) return `${dbtype}:${dbname}`;
  return `${dbtype}://${host}${port ? `:${port}` : ""}/${encodeURIComponent(String(dbname))}`;
}

function locationOf(form: Form, fields: Fields, values: Values): LocationInput {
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
  return definedAt(form.site, () => {
    const location = locationOf(form, fields, values);
    if (typeof location === "string") parseLocation(location);
    const query = queryOptions(fields, location, values);
    const plain = names.filter((name) => !(name in query));
    return { location, options: { ...values.options(fields, plain), ...query } };
  });
}
