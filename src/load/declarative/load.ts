import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { concat } from "../../graph/builtins.ts";
import { defineTask } from "../../graph/define.ts";
import { planGraph } from "../../graph/graph.ts";
import type { Pipeline } from "../../graph/pipeline.ts";
import { definedAt, type Task } from "../../graph/task.ts";
import { declarationsOf, type GraphDeclaration, type TaskDeclaration } from "./declarations.ts";
import type { Form } from "./form.ts";
import { Links } from "./links.ts";
import { type Logic, logicOf, type Sources } from "./logic.ts";
import { readEdn } from "./read-edn.ts";
import { Translation } from "./translate.ts";
import { Values } from "./values.ts";

/** What a file says, less its layout and its tasks' operations. */
function withoutOperations(forms: readonly Form[], tasks: readonly TaskDeclaration[]): string {
  const operations = new Set(tasks.map(({ fields }) => fields.operation));
  return JSON.stringify(forms, function (key, value) {
    if (key === "site" || operations.has(value)) return undefined;
    return key === "value" ? `${typeof this.value} ${this.value}` : value;
  });
}

const byId = (tasks: readonly Task<unknown>[]): Pipeline["exports"] =>
  Object.fromEntries(tasks.map((task) => [task.options.id, task]));

/** What `--only` and `--print` mean by a graph's id, and by that of a task with several parts or with outputs. */
function groupsOf(graphs: readonly GraphDeclaration[], translation: Translation): Pipeline["groups"] {
  const tasksOf = (task: TaskDeclaration): Task<unknown>[] => {
    const { results = [], writes = [] } = translation.of(task) ?? {};
    if (writes.length > 0 || results.length < 2) return writes;
    const parts = results.map(({ data }) => data);
    return [definedAt(task.site, () => concat(parts, { id: task.name }))];
  };
  return Object.fromEntries([
    ...graphs
      .flatMap(({ tasks }) => tasks.map((task) => [task.name, tasksOf(task)] as const))
      .filter(([, made]) => made.length > 0),
    ...graphs.filter(({ id }) => id).map(({ id, tasks }) => [id, translation.ends(tasks)]),
  ]);
}

/** Translates an EDN or YAML file into the tasks that a TypeScript pipeline would define. */
export async function loadDeclarative(path: string): Promise<Pipeline> {
  const file = resolve(path);
  const code = new TextDecoder().decode(readFileSync(file));
  const readForms = /\.edn$/i.test(file) ? readEdn : (await import("./read-yaml.ts")).readYaml;
  const forms = readForms(code, file);
  const graphs = declarationsOf(forms);
  const tasks = graphs.flatMap((graph) => graph.tasks);
  const links = new Links(tasks);
  const values = new Values(new Set(tasks.map(({ name }) => name)));
  for (const { params } of graphs) values.declare(params);
  const sources: Sources = {
    [pathToFileURL(file).href]: { code, imports: {}, shared: withoutOperations(forms, tasks) },
  };
  const logic = new Map<TaskDeclaration, Logic | undefined>();
  for (const task of tasks) logic.set(task, await logicOf(task, sources));

  const context = { links, values, logic };
  const translation = new Translation(context, links.running);
  // A triggered task is made anew for each payload. Making it once now finds its mistakes and its params.
  for (const target of new Set(tasks.flatMap((task) => links.of(task).starts))) {
    planGraph({ exports: byId(new Translation(context, links.startedBy(target), [[]]).ends()) });
  }

  // Only the ends are exported, so that every other task can run inside its consumer.
  const ends = translation.ends();
  if (ends.length === 0)
    ends.push(defineTask({ id: "nothing", run: ({ log }) => log("this file has no task to run") }));
  const exports = byId([...values.params.values(), ...ends]);
  return { file, exports, sources, groups: groupsOf(graphs, translation), warnings: links.warnings };
}
