import { isDatabase } from "../../connectors/location.ts";
import { parseLocation } from "../../connectors/parse-location.ts";
import type { Rows } from "../../graph/context.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import { Task } from "../../graph/task.ts";

/** What a JavaScript value does not show: that `2.0` is a double, `1.50M` a decimal, or an `#inst` an instant. */
export type ValueType = ({ kind: "double" | "instant" } | { kind: "decimal"; scale: number }) & {
  /** The type was chosen to hold a column's fractions, so a `5` in it was not written `5.0` or `5.00`. */
  guessed?: boolean;
};

/** The types in a value: its own, or those of a map's values or a list's items. One type stands for all items. */
export type Types = ValueType | undefined | Map<string, Types> | Types[];

/** The type that the numbers of a column have, if they can have fractions. */
export function typeOfColumn(type: string): ValueType | undefined {
  if (/^(double|float)(\[\d*\])*$/i.test(type)) return { kind: "double" };
  const scale = Number(/^decimal\(\d+, ?(\d+)\)/i.exec(type)?.[1]);
  return scale > 0 ? { kind: "decimal", scale } : undefined;
}

/** Whether a task hands on the rows of a database, or rows with a schema. */
function hasDeclaredTypes(task: unknown): boolean {
  if (!(task instanceof Task)) return false;
  const { spec } = task;
  const { schema, table, query } = task.options as ReadOptions;
  if (schema) return true;
  if (spec.kind === "pipe" || spec.kind === "convert") return hasDeclaredTypes(spec.input);
  if (spec.kind !== "read") return false;
  return typeof spec.location === "string" ? isDatabase(parseLocation(spec.location)) : Boolean(table ?? query);
}

/** The types of the columns of an input, which is the result of `task`. */
export function typesOfInput(input: unknown, task: unknown): Types {
  if (!(Symbol.asyncIterator in Object(input)) || (input as Rows).document) return undefined;
  const guessed = !hasDeclaredTypes(task);
  return new Map(
    (input as Rows).columns.map(({ name, type }) => {
      const found = typeOfColumn(type);
      return [name, found && { ...found, guessed }];
    }),
  );
}
