import { Decimal } from "../common/decimal.ts";
import { KirkeError } from "../common/error.ts";
import { stringifyJson } from "../common/json.ts";
import { tryDuration } from "../common/units.ts";
import { isPlainObject, tasksIn } from "./nested-tasks.ts";

type Test = (value: unknown) => boolean;
type Kind = [expected: string, holds: Test];

const isText = (value: unknown): value is string => typeof value === "string";
const isFlag: Test = (value) => typeof value === "boolean";
const isFunction: Test = (value) => typeof value === "function";
const isName: Test = (value) => isText(value) && value !== "";
const isNames: Test = (value) => Array.isArray(value) && value.every(isName);
const isScalar: Test = (value) => Object(value) !== value || value instanceof Decimal;
const recordOf =
  (holds: Test): Test =>
  (value) =>
    isPlainObject(value) && Object.values(value).every((member) => member === undefined || holds(member));
const hasOnly = (value: unknown, fields: Record<string, Test>): boolean =>
  isPlainObject(value) &&
  Object.entries(value).every(
    ([name, member]) => member === undefined || (Object.hasOwn(fields, name) && fields[name]!(member)),
  );
const isPem: Test = (value) => isText(value) || Buffer.isBuffer(value);

const text: Kind = ["text", isText];
const flag: Kind = ["true or false", isFlag];
const record: Kind = ["a record of options", isPlainObject];
const character: Kind = ['one character, or ""', (value) => isText(value) && /^[^\r\n]?$/.test(value)];
// YAML and EDN make a number of a password that is all digits.
const credential: Kind = ["text", (value) => isText(value) || Number.isSafeInteger(value)];
const scalars: Kind = ["a record of texts or numbers", recordOf(isScalar)];
const count = (least: number): Kind => [
  `a whole number, ${least} or more`,
  (value) => Number.isSafeInteger(value) && (value as number) >= least,
];
const choice = (...choices: string[]): Kind => [
  choices.map((one) => JSON.stringify(one)).join(" or "),
  (value) => choices.includes(value as string),
];
const conversion = choice("epoch-s", "epoch-ms", "microseconds", "round");

/** The kind of value that each option takes. Those with a grammar of their own are parsed in option-checks.ts. */
export const optionKinds: Readonly<Record<string, Kind>> = {
  id: ["text", isScalar],
  version: ["text or a number", isScalar],
  effect: flag,
  parallel: flag,
  retries: [
    "a count, or { times, delay }",
    (value) => isScalar(value) || hasOnly(value, { times: isScalar, delay: isScalar }),
  ],
  onError: [
    '"fail", "skip", a function, or { action, handler }',
    (value) => isText(value) || isFunction(value) || hasOnly(value, { action: isText, handler: isFunction }),
  ],
  every: [
    "an interval, a cron line, or { cron, timezone }",
    (value) => isScalar(value) || hasOnly(value, { cron: isText, timezone: isText }),
  ],
  once: ["a column, a list of columns or a function", (value) => isName(value) || isNames(value) || isFunction(value)],
  schema: ["a record of columns and their types", recordOf(isText)],

  mode: text,
  key: ["a column or a list of columns", (value) => isName(value) || isNames(value)],
  cursor: ["a column", isName],
  lookback: ["a duration or a number", isScalar],
  watch: ["true, false or a duration", (value) => isFlag(value) || tryDuration(value as string) !== undefined],
  toTable: text,
  tables: ["a record of tables, each with false or a function", recordOf((one) => isFlag(one) || isFunction(one))],
  source: record,
  target: record,

  format: text,
  sheet: text,
  rows: text,
  encoding: text,
  dateFormat: text,
  delimiter: ["one character", (value) => isText(value) && /^([^\r\n"\0]|\\t)$/.test(value)],
  quote: character,
  escape: character,
  decimal: choice(".", ","),
  lineEnding: choice("\n", "\r\n"),
  skipLines: count(0),
  nulls: ["text or a list of texts", (value) => [value].flat().every(isText)],
  header: flag,
  inferTypes: flag,
  keepEmptyRows: flag,
  padRows: flag,
  spreadsheet: flag,

  username: credential,
  password: credential,
  tls: [
    "true, false, or { ca, cert, key, verify }",
    (value) => isFlag(value) || hasOnly(value, { ca: isPem, cert: isPem, key: isPem, verify: isFlag }),
  ],
  table: text,
  query: text,
  params: ["a list, with a value for each placeholder", Array.isArray],
  rowSecurity: flag,
  addColumns: flag,
  returning: ["true, false or a list of columns", (value) => isFlag(value) || isNames(value)],
  convert: [`a record of columns, each with ${conversion[0]}`, recordOf(conversion[1])],
  targetTriggers: choice("off", "fire"),
  include: ["a list of tables", isNames],

  headers: scalars,
  searchParams: scalars,
  bearer: text,
  method: text,
  sasl: text,
  registry: ["a URL", (value) => isName(value) || value instanceof URL],
  body: ["any value", () => true],
  paging: ["false, a record or a function", (value) => value === false || isPlainObject(value) || isFunction(value)],
  cursorParam: text,
  metadata: flag,
  batch: count(1),
  wrap: text,
  schemaName: text,
  maxMessageBytes: count(1),
};

/** The options whose value is never shown, even where it is of the wrong kind. */
const confidential = ["password", "bearer", "headers", "searchParams", "tls", "params", "registry", "source", "target"];

function described(name: string, value: unknown): string {
  const isData = isScalar(value) || Array.isArray(value) || isPlainObject(value);
  if (!isData) return `a ${(value as object).constructor?.name}`;
  if (value === null || !confidential.includes(name)) return stringifyJson(value).slice(0, 100);
  if (isPlainObject(value)) return `a record with ${Object.keys(value).join(", ")}`;
  return Array.isArray(value) ? "a list" : isText(value) ? "text" : `a ${typeof value}`;
}

/** Options also come from YAML, EDN and the command line, where no compiler has seen them. */
export function checkKind(name: string, value: unknown): void {
  const [expected, holds] = optionKinds[name] ?? [];
  // A value with tasks in it is checked once they have run.
  if (!holds || holds(value) || tasksIn(value).length > 0) return;
  throw new KirkeError("usage", `${name} must be ${expected}, but it is ${described(name, value)}`);
}
