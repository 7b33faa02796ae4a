import { Decimal } from "../common/decimal.ts";
import { KirkeError } from "../common/error.ts";
import { stringifyJson } from "../common/json.ts";
import { tryDuration } from "../common/units.ts";
import type { CopyOptions, ReadOptions, WriteOptions } from "./io-options.ts";
import { isPlainObject, tasksIn } from "./nested-tasks.ts";
import type { TaskOptions } from "./task-options.ts";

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

const anything: Kind = ["any value", () => true];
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

/** A kind for each of these options, less those of any task. */
type KindsOf<Options> = Record<Exclude<keyof Options, keyof TaskOptions>, Kind>;

const readOrWriteKinds: Record<keyof KindsOf<ReadOptions> & keyof KindsOf<WriteOptions>, Kind> = {
  format: text,
  sheet: text,
  delimiter: ["one character", (value) => isText(value) && /^([^\r\n"\0]|\\t)$/.test(value)],
  header: flag,
  encoding: text,
  decimal: choice(".", ","),

  username: credential,
  password: credential,
  tls: [
    "true, false, or { ca, cert, key, verify }",
    (value) => isFlag(value) || hasOnly(value, { ca: isPem, cert: isPem, key: isPem, verify: isFlag }),
  ],
  table: text,

  headers: scalars,
  bearer: text,
  method: text,
  searchParams: scalars,
  sasl: text,
  registry: ["a URL", (value) => isName(value) || value instanceof URL],
};

const readKinds: KindsOf<ReadOptions> = {
  ...readOrWriteKinds,
  cursor: ["a column", isName],
  lookback: ["a duration or a number", isScalar],
  watch: ["true, false or a duration", (value) => isFlag(value) || tryDuration(value as string) !== undefined],

  rows: text,
  skipLines: count(0),
  quote: character,
  escape: character,
  dateFormat: text,
  nulls: ["text or a list of texts", (value) => [value].flat().every(isText)],
  inferTypes: flag,
  keepEmptyRows: flag,
  padRows: flag,

  query: text,
  params: ["a list, with a value for each placeholder", Array.isArray],
  template: record,
  rowSecurity: flag,

  body: anything,
  paging: ["false, a record or a function", (value) => value === false || isPlainObject(value) || isFunction(value)],
  cursorParam: text,
  metadata: flag,
};

const writeKinds: KindsOf<WriteOptions> = {
  ...readOrWriteKinds,
  mode: text,
  key: ["a column or a list of columns", (value) => isName(value) || isNames(value)],

  spreadsheet: flag,
  lineEnding: choice("\n", "\r\n"),

  addColumns: flag,
  returning: ["true, false or a list of columns", (value) => isFlag(value) || isNames(value)],
  convert: [`a record of columns, each with ${conversion[0]}`, recordOf(conversion[1])],
  targetTriggers: choice("off", "fire"),

  batch: count(1),
  wrap: text,
  schemaName: text,
  maxMessageBytes: count(1),
};

const copyKinds: KindsOf<CopyOptions> = {
  ...readKinds,
  ...writeKinds,
  toTable: text,
  tables: ["a record of tables, each with false or a function", recordOf((one) => isFlag(one) || isFunction(one))],
  source: record,
  target: record,
  include: ["a list of tables", isNames],
};

/** An option with a grammar of its own is parsed in option-checks.ts. */
const taskKinds: Record<keyof TaskOptions, Kind> = {
  id: ["text", isScalar],
  version: ["text or a number", isScalar],
  after: anything,
  retries: [
    "a count, or { times, delay }",
    (value) => isScalar(value) || hasOnly(value, { times: isScalar, delay: isScalar }),
  ],
  timeout: anything,
  concurrency: count(1),
  parallel: flag,
  rate: anything,
  onError: [
    '"fail", "skip", a function, or { action, handler }',
    (value) => isText(value) || isFunction(value) || hasOnly(value, { action: isText, handler: isFunction }),
  ],
  maxRejects: [count(0)[0], (value) => value === Infinity || count(0)[1](value)],
  schema: ["a record of columns and their types", recordOf(isText)],
  triggers: anything,
  every: [
    "an interval, a cron line, or { cron, timezone }",
    (value) => isScalar(value) || hasOnly(value, { cron: isText, timezone: isText }),
  ],
  effect: flag,
  once: ["a column, a list of columns or a function", (value) => isName(value) || isNames(value) || isFunction(value)],
};

export const taskOptionNames = Object.keys(taskKinds);
export const readOptionNames = Object.keys(readKinds);
export const writeOptionNames = Object.keys(writeKinds);
export const copyOptionNames = Object.keys(copyKinds);

/** The kind of value that each option takes. */
export const optionKinds: Readonly<Record<string, Kind>> = { ...taskKinds, ...copyKinds };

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
