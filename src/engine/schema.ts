import { parseSchemaType, type Schema } from "../graph/schema.ts";
import type { Column } from "../staging/table.ts";

export function schemaColumns(schema: Schema = {}): Column[] {
  return Object.entries(schema).map(([name, type]) => ({ name, ...parseSchemaType(type) }));
}
