import { isNested, typeInfo } from "../../../../types/logical.ts";
import type { NativeType } from "../../schema/model.ts";
import { standardTypes, type TypeMap } from "../contract/types.ts";
import { lackOf } from "./adapt.ts";
import type { PostgresCatalog } from "./catalog.ts";
import { fitPostgres } from "./fit.ts";
import { builtInType, HOLDS } from "./native-types.ts";

const integers: Record<string, string> = {
  TINYINT: "smallint",
  UTINYINT: "smallint",
  USMALLINT: "integer",
  UINTEGER: "bigint",
  UBIGINT: "numeric(20,0)",
};

function spell(type: string, origin: NativeType | undefined): string {
  const info = typeInfo(type);
  const { precision, scale } = origin?.numeral ?? {};
  if (precision) return `numeric(${precision},${scale})`;
  if (info.kind === "text" && origin?.length) return `character varying(${origin.length})`;
  if (info.kind === "decimal") return `numeric(${info.precision},${info.scale})`;
  if (info.kind === "timestamp") return `timestamp ${info.zoned ? "with" : "without"} time zone`;
  if (info.kind === "list" && !isNested(info.item)) return `${spell(info.item, undefined)}[]`;
  if (info.kind === "json" || isNested(type)) return "jsonb";
  const known = integers[type] ?? Object.keys(HOLDS).find((name) => HOLDS[name] === type);
  return known ?? (info.kind === "integer" ? "numeric" : "text");
}

export function postgresTypes(catalog: PostgresCatalog): TypeMap {
  const { driver } = catalog;
  /** Whether the database has a user-defined type or can be given it, where that is known. */
  const available = new Map<string, boolean>();
  return {
    ...standardTypes,
    duration: builtInType("interval"),
    anyText: "text",
    async study(columns) {
      /** The types that Kirke cannot make here, each with the notice for a target that lacks it. */
      const notices = new Map<string, string>();
      for (const { name, sql } of columns.flatMap((column) => column.origin?.needs ?? [])) {
        if (available.has(name)) continue;
        const why = await lackOf(catalog, sql);
        if (why) notices.set(name, `not carried: the domain ${name} (${why})`);
        else if (sql) available.set(name, true);
        else
          notices.set(name, `${driver.location.label} has no type ${name}, so a new column holds its values as text`);
      }
      const missing = await catalog.missingTypes([...notices.keys()]);
      for (const name of notices.keys()) available.set(name, !missing.includes(name));
      return missing.map((name) => notices.get(name)!);
    },
    typeFor(column, { roomier }) {
      const { origin } = column;
      if (origin?.engine === "postgres" && (origin.needs ?? []).every(({ name, sql }) => available.get(name) ?? sql))
        return origin;
      // jsonb refuses \u0000, which json keeps.
      if (roomier && spell(column.type, undefined) === "jsonb") return builtInType("json");
      if (roomier && typeInfo(column.type).kind === "timestamp") return builtInType("text");
      return builtInType(spell(column.type, origin));
    },
    fit: (reference, column, type) => fitPostgres(reference, column, type, driver.server.money),
    canNumber: ({ type }) => ["smallint", "integer", "bigint", "numeric(20,0)"].includes(type.type),
    // Only a type such as citext, or a collation that is named for a column or a domain, can be inexact.
    comparesExactly: (column) => standardTypes.comparesExactly(column) || !(column.collated || column.type.needs),
  };
}
