import { parseSchemaType, type Schema } from "../../graph/schema.ts";
import { type Column, stringsIf } from "../../staging/table.ts";

export function schemaColumns(schema: Schema = {}): Column[] {
  return Object.entries(schema).map(([name, type]) => {
    const declared = parseSchemaType(type);
    return { name, ...declared, ...stringsIf(declared.type) };
  });
}
