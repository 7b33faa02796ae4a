import type { Site } from "../../common/site.ts";
import { readOptionNames, taskOptionNames, writeOptionNames } from "../../graph/option-kinds.ts";
import { choiceOf, type Fields, type Form, fieldOf, fieldsOf, isNil, itemsOf, nameOf, refuse } from "./form.ts";

const taskTypes = ["reader", "writer", "converter", "logger", "validator", "custom"] as const;
export type TaskType = (typeof taskTypes)[number];

/** A task's `:input` or `:output`. */
export interface Port {
  locations: Form[];
  triggers: Form[];
  /** The file gives it as empty, as opposed to leaving it out. */
  closed: boolean;
}

export interface GraphDeclaration {
  id?: string;
  params?: Form;
  tasks: TaskDeclaration[];
}

export interface TaskDeclaration {
  id: string;
  /** The id, behind the graph's where it would not be unique in the file. */
  name: string;
  site: Site;
  graph: GraphDeclaration;
  type: TaskType;
  input: Port;
  output: Port;
  fields: Fields;
}

/** The options of any task that a file gives as plain values. */
export const plainOptionNames = taskOptionNames.filter((name) => !["id", "after", "triggers"].includes(name));

const taskKeys = ["id", "type", "input", "output", "operation", "params", "after", ...plainOptionNames];
const connectorKeys: Partial<Record<TaskType, readonly string[]>> = {
  reader: readOptionNames,
  writer: writeOptionNames,
};

function portOf(form: Form | undefined, what: string): Port {
  if (!form) return { locations: [], triggers: [], closed: false };
  const isLocation = ["url", "dbCreds", "env", "param"].some((key) => fieldOf(form, key));
  if (form.kind !== "map" || isLocation) {
    const locations = itemsOf(form);
    return { locations, triggers: [], closed: locations.length === 0 };
  }
  const fields = fieldsOf(form, what, ["locations", "triggers"]);
  const locations = itemsOf(fields.locations);
  const closed = locations.length === 0 && (fields.locations !== undefined || !fields.triggers);
  return { locations, triggers: itemsOf(fields.triggers), closed };
}

const idOf = (form: Form): string => nameOf(form, "an id") || refuse(form, "an id is empty");

function taskOf(form: Form, graph: GraphDeclaration): TaskDeclaration {
  const given = fieldOf(form, "type");
  const type = given && !isNil(given) ? choiceOf(given, "a type of task", taskTypes) : "custom";
  const keys = [...taskKeys, ...(connectorKeys[type] ?? [])];
  const fields = fieldsOf(form, `a ${type === "custom" ? "task" : type}`, keys);
  const id = idOf(fields.id ?? refuse(form, "a task has no id"));
  const [input, output] = [portOf(fields.input, "an input"), portOf(fields.output, "an output")];
  return { id, name: id, site: form.site, graph, type, input, output, fields };
}

function refuseRepeatedIds(forms: readonly Form[], what: string): void {
  const seen = new Map<string, Form>();
  for (const form of forms.flatMap((form) => fieldOf(form, "id") ?? [])) {
    const first = seen.get(idOf(form));
    if (first) refuse(form, `two ${what} have the id "${idOf(form)}": the other is on line ${first.site.line}`);
    seen.set(idOf(form), form);
  }
}

function graphOf(form: Form): GraphDeclaration {
  const fields = fieldsOf(form, "a graph", ["id", "params", "tasks"]);
  const graph: GraphDeclaration = { id: fields.id && idOf(fields.id), params: fields.params, tasks: [] };
  graph.tasks = itemsOf(fields.tasks).map((task) => taskOf(task, graph));
  refuseRepeatedIds(itemsOf(fields.tasks), "tasks");
  return graph;
}

/** The graphs of a file, whose top holds a list of them or just one. */
export function declarationsOf(top: readonly Form[]): GraphDeclaration[] {
  const forms = top.flatMap(itemsOf);
  const graphs = forms.map(graphOf);
  refuseRepeatedIds(forms, "graphs");
  const byId = Map.groupBy([...graphs, ...graphs.flatMap(({ tasks }) => tasks)], ({ id }) => id);
  for (const [index, { id = index + 1, tasks }] of graphs.entries()) {
    for (const task of tasks) if (byId.get(task.id)!.length > 1) task.name = `${id}.${task.id}`;
  }
  return graphs;
}
