import { KirkeError } from "../../common/error.ts";
import { logger } from "../../graph/logger.ts";
import { parseSchemaType, type SchemaType } from "../../graph/schema.ts";
import { definedAt } from "../../graph/task.ts";
import { defineTrigger, predicates, type Trigger, validator } from "../../graph/trigger.ts";
import { choiceOf, type Fields, type Form, fieldOf, fieldsOf, flagOf, nameOf, refuse } from "./form.ts";
import type { Values } from "./values.ts";

/** Java's names for the types that a schema calls otherwise. */
const javaTypes = new Map([
  ["long", "bigint"],
  ["biginteger", "decimal(38,0)"],
  ["short", "smallint"],
  ["bigdecimal", "decimal(38,18)"],
  ["decimal", "decimal(38,18)"],
  ["keyword", "text"],
  ["localdate", "date"],
  ["localtime", "time"],
  ["localdatetime", "timestamp"],
  ["instant", "timestamptz"],
]);

export const ruleKeys = ["param", "column", "predicate", "value", "onError"];
export const loggerKeys = ["label", "rows"];

/** Whether a trigger holds its task, if the file says. */
export const waitOf = ({ async }: Fields): boolean | undefined => async && !flagOf(async, "async?");

function typeOf(form: Form): SchemaType {
  const given = nameOf(form, "a type");
  const name = given.replace(/^java\.\w+\./, "").toLowerCase();
  const type = javaTypes.get(name) ?? name;
  definedAt(form.site, () => parseSchemaType(type));
  return type as SchemaType;
}

/** A validator from a trigger's `:payload` or a task's `:params`, together with its `:async?`. */
export function validatorOf(at: { site: Form["site"] }, fields: Fields, values: Values): Trigger {
  const { param, column = param, predicate, value, onError } = fields;
  if (!predicate || !value) {
    const hint = 'Give it a rule, such as {:param "name" :predicate :contains :value "x"}.';
    refuse(at, `a validator has no ${predicate ? "value" : "predicate"}`, hint);
  }
  const typed = fieldOf(value, "data") ? fieldsOf(value, "a typed value", ["data", "type"]) : { data: value };
  return validator({
    column: column && nameOf(column, "a column"),
    predicate: choiceOf(predicate, "a predicate", predicates),
    value: values.data(typed.data!),
    type: typed.type && typeOf(typed.type),
    wait: waitOf(fields) ?? true,
    onError: onError && choiceOf(onError, "a way to handle an error", ["fail", "skip"]),
  });
}

export function loggerOf(fields: Fields, values: Values): Trigger {
  const payload = fields.payload && values.data(fields.payload);
  return logger({ ...values.options(fields, loggerKeys), wait: waitOf(fields), payload });
}

/** A validator with no rule, which asks only that there be data. */
export function presenceOf(fields: Fields): Trigger {
  return defineTrigger({
    wait: waitOf(fields) ?? true,
    run(data) {
      const count = Symbol.asyncIterator in Object(data) ? data.count : [data ?? []].flat().length;
      if (count === 0) throw new KirkeError("data", "validation failed: there is no data");
    },
  });
}
