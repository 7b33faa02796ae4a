import { quoteName } from "../../common/quote.ts";
import { addSecret, isDistinctive } from "../../common/secrets.ts";
import { isCredentialName, isOAuthName, withoutScheme } from "../../graph/credential-names.ts";
import { consumersOf } from "../../graph/node.ts";
import { isEffect } from "../../graph/task.ts";
import { allRows } from "../../staging/read-rows.ts";
import type { Staging } from "../../staging/staging.ts";
import type { Column, StagedTable } from "../../staging/table.ts";
import { inputColumns, type Job } from "../job.ts";
import type { Result } from "../result.ts";
import type { TaskContext } from "../task-context.ts";
import { isCredential, membersOf, needsSecret } from "./credential-tasks.ts";
import { watchingRequests } from "./requests.ts";
import { credentialsIn, declareSecret } from "./secrets.ts";

const LONGEST_TOKEN = 16_384;
const MOST_TOKEN_ROWS = 500;
const JWT = /^eyJ[\w-]+\.[\w-]+\.[\w-]*$/;

/** One opaque word: no number, time, path or URL. */
const isOpaque = (text: string): boolean =>
  /^\S{6,}$/.test(text) && isDistinctive(text) && !/^[-+\d.,:TZ/]+$|^[./~{["]|:\/\//.test(text);

/** The tokens in a value: by the names of its fields, or by their own form. */
export function tokensIn(value: unknown, isName: (name: string) => boolean): string[] {
  return membersOf(value).flatMap(([name, member]) => {
    if (typeof member !== "string" || member.length > LONGEST_TOKEN) return [];
    const text = withoutScheme(member);
    const hasScheme = text !== member.trim() && /\d|=$/.test(text) && text.length >= 16;
    const isToken = JWT.test(text) || ((isName(name) || hasScheme) && isOpaque(text));
    return isToken ? [text] : [];
  });
}

function tokensInText({ node, run }: TaskContext, value: string, fetched: boolean): string[] {
  const text = withoutScheme(value);
  if (isCredential(node)) return [text];
  if (!isOpaque(text)) return isEffect(node.task) ? [] : credentialsIn(text).filter(isDistinctive);
  const mayBeToken = !isEffect(node.task) && (fetched || needsSecret(node, run.credentials));
  if (isCredentialName(node.name) || (mayBeToken && /(login|session|signin)[_\d]*$/i.test(node.name))) return [text];
  if (mayBeToken && consumersOf(node).length > 0) addSecret(text, "suspect");
  return [];
}

/** The tokens of an `each` that logs in once for each item. The columns that it was `given` are data. */
export async function tokensInColumns(
  staging: Staging,
  table: StagedTable,
  given: readonly Column[],
): Promise<string[]> {
  const names = table.columns
    .filter(({ name, type }) => type === "VARCHAR" && isOAuthName(name) && !given.some((other) => other.name === name))
    .map(({ name }) => quoteName(name));
  if (names.length === 0 || table.count > MOST_TOKEN_ROWS) return [];
  const rows = await staging.texts(`select ${names.join(", ")} from (${table.sql})`);
  return rows.flat().filter((text): text is string => isOpaque(text ?? ""));
}

async function tokensOf(job: Job, result: Result, fetched: boolean): Promise<string[]> {
  const { node, staging } = job.context;
  const { task } = node;
  // A resume cannot do without the result of an effect, so only a name that leaves no doubt counts there.
  const isName = isEffect(task) ? isOAuthName : isCredentialName;
  if (result.kind === "value") {
    const { value } = result;
    const isText = typeof value === "string" && value.length <= LONGEST_TOKEN;
    return [...tokensIn(value, isName), ...(isText ? tokensInText(job.context, value, fetched) : [])];
  }
  if (result.kind !== "table" || !fetched || result.incremental || isEffect(task)) return [];
  if (task.spec.kind === "each") return tokensInColumns(staging, result.table, inputColumns(job));
  return result.table.count === 1 ? tokensIn(await allRows(staging, result.table), isName) : [];
}

/** Does a task's work, and conceals the tokens in its result before anything can show or store that. */
export async function concealingTokens(job: Job, work: () => Promise<Result>): Promise<Result> {
  const { result, fetched } = await watchingRequests(work);
  const tokens = await tokensOf(job, result, fetched);
  if (tokens.length > 0) job.context.run.credentials.holders.add(job.context.node);
  for (const token of fetched ? tokens : []) addSecret(token, "fetched");
  declareSecret(tokens);
  return result;
}
