import { readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { stringifyJson } from "../../common/json.ts";
import type { Helpers, Rows } from "../../graph/context.ts";
import { replaceTasks, tasksIn } from "../../graph/nested-tasks.ts";
import type { ModuleSource } from "../../graph/pipeline.ts";
import { Task } from "../../graph/task.ts";
import type { TaskOptions } from "../../graph/task-options.ts";
import { digest } from "../../state/folder.ts";
import { importUserModule } from "../user-module.ts";
import type { TaskDeclaration } from "./declarations.ts";
import { choiceOf, type Form, fieldsOf, refuse, textOf } from "./form.ts";
import { sqlLogic } from "./sql-logic.ts";
import { type Types, typesOfInput } from "./value-types.ts";

/** One of a task's inputs: a task or a trigger's payload, and the id of the task that it comes from. */
export interface Input {
  data: unknown;
  from?: string;
}

/** Makes the task that runs an `:operation` on its inputs. */
export type Logic = (
  inputs: readonly Input[],
  params: Record<string, unknown>,
  options: TaskOptions,
  paramTypes: Types,
) => Task<unknown>;

export type Operation = (
  ins: unknown[],
  ctx: Helpers & { params: Record<string, unknown> },
  types?: { ins: Types; params: Types },
) => unknown;

/** The files that logic comes from, by URL. */
export type Sources = Record<string, ModuleSource>;

const logicTypes = ["code", "classpath", "sql", "typescript", "module"] as const;

async function plainData(input: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(input))) return input;
  const rows = await (input as Rows).all();
  return (input as Rows).document ? rows[0] : rows;
}

/** `code` is the operation's own text, by which `--resume` tells whether it was edited. */
function functionLogic(operation: Operation, code: readonly string[], defaults?: TaskOptions): Logic {
  return (inputs, params, options, paramTypes) => {
    const given = { ins: inputs.map(({ data }) => data), params };
    const keys = new Map(tasksIn(given).map((task, index) => [task, `input${index}`]));
    const needs = Object.fromEntries([...keys].map(([task, key]) => [key, task]));
    const shape = replaceTasks(params, (task) => keys.get(task));
    const version = digest(stringifyJson([options.version, code, shape]));
    const run = async (ctx: Helpers & Record<string, unknown>): Promise<unknown> => {
      const { ins, params } = replaceTasks(given, (task) => ctx[keys.get(task)!]) as typeof given;
      const types = { ins: ins.map((input, at) => typesOfInput(input, inputs[at]!.data)), params: paramTypes };
      return operation(await Promise.all(ins.map(plainData)), Object.assign(ctx, { params }), types);
    };
    return new Task({ kind: "run", needs, run }, { ...defaults, ...options, version });
  };
}

/** A path starts at the pipeline's folder, as an import does, or else at the working directory. */
function fileOf(form: Form): string {
  const path = textOf(form, "a path");
  const candidates = [resolve(dirname(form.site.file), path), resolve(path)];
  const found = candidates.find((file) => statSync(file, { throwIfNoEntry: false })?.isFile());
  return found ?? refuse(form, `cannot load ${path}: no such file`);
}

async function moduleLogic(value: Form, sources: Sources): Promise<Logic> {
  const loaded = await importUserModule(fileOf(value));
  const operation = loaded.module.default;
  if (typeof operation !== "function") {
    refuse(value, "this module's default export is not a function", "Write `export default (ins) => …`.");
  }
  const [url, entry] = Object.entries(loaded.sources)[0]!;
  const shared = entry.code.replace(`export default ${operation}`, "");
  Object.assign(sources, { ...loaded.sources, [url]: { ...entry, shared }, ...sources });
  return functionLogic((ins, ctx) => operation(ins, ctx), [entry.code]);
}

/** Loads a task's `:operation`, if it has one, and adds the files that it reads to `sources`. */
export async function logicOf(task: TaskDeclaration, sources: Sources): Promise<Logic | undefined> {
  const { operation } = task.fields;
  if (!operation) return undefined;
  const logic = fieldsOf(operation, "an operation", ["logic"]).logic ?? refuse(operation, "an operation has no logic");
  const fields = logic.kind === "map" ? fieldsOf(logic, "logic", ["type", "value"]) : { value: logic };
  const type = fields.type ? choiceOf(fields.type, "a type of logic", logicTypes) : "code";
  const value = fields.value ?? refuse(logic, "this logic has no value");
  if (type === "typescript" || type === "module") return moduleLogic(value, sources);

  const texts: string[] = [];
  const readSource = (file: string): string => {
    const code = new TextDecoder().decode(readFileSync(file));
    sources[pathToFileURL(file).href] = { code, imports: {}, shared: "" };
    texts.push(code);
    return code;
  };
  const text = textOf(value, "logic");
  if (type === "sql") return sqlLogic(/^\S+\.sql$/.test(text) ? readSource(fileOf(value)) : text);
  const file = type === "classpath" ? fileOf(value) : undefined;
  const script = file ? { code: readSource(file), file } : { code: text, file: value.site.file, inlineAt: value.site };
  const { compileClojure } = await import("./clojure.ts");
  const compiled = await compileClojure(task.name, script, readSource);
  // An append must not be repeated unasked, which is what an effect means.
  const words = [script.code, ...texts]
    .join("\n")
    .replace(/\\.|"(?:[^"\\]|\\.)*"|;.*/g, " ")
    .split(/[\s,()[\]{}/]+/);
  const appends = words.includes("spit") && words.some((word, at) => word === ":append" && words[at + 1] !== "false");
  return functionLogic(compiled, [text, ...texts], appends ? { effect: true } : undefined);
}
