import { concat, converter } from "../../graph/builtins.ts";
import { defineTask } from "../../graph/define.ts";
import { definedAt, Task } from "../../graph/task.ts";
import type { TaskOptions } from "../../graph/task-options.ts";
import { defineTrigger, type Trigger } from "../../graph/trigger.ts";
import { plainOptionNames, type TaskDeclaration } from "./declarations.ts";
import { entriesOf, type Fields, type Form, fieldsOf, nameOf, refuse } from "./form.ts";
import { isTask, type Links } from "./links.ts";
import { optionNamesFor, placeOf } from "./locations.ts";
import type { Input, Logic } from "./logic.ts";
import { asTask, type DeclaredStep, finish, type Part, type Starter } from "./steps.ts";
import { loggerKeys, loggerOf, presenceOf, ruleKeys, validatorOf, waitOf } from "./stock-triggers.ts";
import type { Values } from "./values.ts";

/** What one declared task became. */
export interface Translated {
  /** What it hands on: one part for each input, unless logic made one of them. */
  results: Input[];
  writes: Task<unknown>[];
}

export interface Context {
  links: Links;
  values: Values;
  logic: ReadonlyMap<TaskDeclaration, Logic | undefined>;
}

/** Makes the tasks of one run: the plain one, or one that a trigger starts with its payload. */
export class Translation {
  readonly #context: Context;
  readonly #made = new Map<TaskDeclaration, Translated>();

  /** `tasks` is in running order. A `payload` stands in for the inputs of the first. */
  constructor(context: Context, tasks: readonly TaskDeclaration[], payload?: readonly unknown[]) {
    this.#context = context;
    for (const [index, task] of tasks.entries()) {
      const translated = definedAt(task.site, () => this.#translate(task, index === 0 ? payload : undefined));
      this.#made.set(task, translated);
    }
  }

  of(task: TaskDeclaration): Translated | undefined {
    return this.#made.get(task);
  }

  /** The tasks whose end means that a declared task has ended. */
  lastOf(task: TaskDeclaration): Task<unknown>[] {
    const { results = [], writes = [] } = this.#made.get(task) ?? {};
    return writes.length > 0 ? writes : results.map(({ data }) => data).filter((data) => data instanceof Task);
  }

  /** The writes and the loose ends among `tasks`. Running them runs all the rest. */
  ends(tasks: readonly TaskDeclaration[] = [...this.#made.keys()]): Task<unknown>[] {
    const among = new Set(tasks.filter((task) => this.#made.has(task)));
    const isEnd = (task: TaskDeclaration): boolean =>
      this.of(task)!.writes.length > 0 || !this.#context.links.of(task).consumers.some((other) => among.has(other));
    return [...among].filter(isEnd).flatMap((task) => this.lastOf(task));
  }

  /** One task that leads to all the others. */
  whole(id: string): Task<unknown> {
    const ends = this.ends();
    return ends.length === 1 ? ends[0]! : defineTask({ id, after: ends, run() {} });
  }

  #starter(target: TaskDeclaration, fields: Fields): Starter {
    const context = this.#context;
    const own = fields.payload && [context.values.data(fields.payload)];
    return (parts) =>
      defineTrigger({
        wait: waitOf(fields),
        payload: own ?? parts,
        async run(payload, ctx) {
          const inputs = (own ?? parts) ? payload : [payload];
          const started = new Translation(context, context.links.startedBy(target), inputs);
          await ctx.run(started.whole(`${target.name}.trigger`));
        },
      });
  }

  #trigger(task: TaskDeclaration, form: Form): Trigger | Starter {
    const { links, values } = this.#context;
    const target = links.triggerTarget(form, task);
    const ownKeys = target === "logger" ? loggerKeys : target === "validator" ? ["onError"] : [];
    const fields = form.kind === "map" ? fieldsOf(form, "a trigger", ["trigger", "async", "payload", ...ownKeys]) : {};
    if (target === "logger") return loggerOf(fields, values);
    if (target !== "validator") return this.#starter(target, fields);
    const rule = fieldsOf(fields.payload, "a validator's payload", ruleKeys);
    return fields.payload ? validatorOf(form, { ...fields, ...rule }, values) : presenceOf(fields);
  }

  /** The trigger that does the work of a logger or a validator task. */
  #stockTrigger(task: TaskDeclaration): Trigger[] {
    const { type, fields } = task;
    const { values } = this.#context;
    if (type === "logger")
      return [loggerOf(fieldsOf(fields.params, "a logger's params", [...loggerKeys, "async"]), values)];
    if (type !== "validator") return [];
    const rule = fieldsOf(fields.params, "a validator's params", [...ruleKeys, "async"]);
    return [validatorOf(task, { onError: fields.onError, ...rule }, values)];
  }

  /** The options that a reader or a writer gives to all its locations, as its own keys or in its `:params`. */
  #shared({ type, fields }: TaskDeclaration, use: "read" | "write"): Fields {
    if (type !== (use === "read" ? "reader" : "writer")) return {};
    const names = optionNamesFor[use];
    const own = Object.entries(fields).filter(([name]) => name !== "params" && names.includes(name));
    if (fields.operation) return Object.fromEntries(own);
    if (fields.params?.kind === "list") return { ...Object.fromEntries(own), params: fields.params };
    const params = fieldsOf(fields.params, `a ${type}'s params`, [...names, ...plainOptionNames]);
    return { ...params, ...Object.fromEntries(own) };
  }

  /** The read or the write of one of a task's locations, of which it has `count`. */
  #at(form: Form, count: number, shared: Fields, spec: { kind: "read" } | { kind: "write"; input: unknown }): Part {
    const { location, options } = placeOf(form, spec.kind, shared, this.#context.values);
    // Options that a task gives to several locations may each be meant for only some of them.
    const sharing = count > 1 && Object.keys(shared).length > 0 && { shared: true };
    return (common) =>
      definedAt(form.site, () => new Task({ ...spec, location, ...sharing }, { ...common, ...options }));
  }

  #sources(task: TaskDeclaration): Part[] {
    const { sources } = this.#context.links.of(task);
    const shared = this.#shared(task, "read");
    const count = sources.filter((source) => !isTask(source)).length;
    return sources.flatMap((source): Part[] => {
      if (isTask(source)) return this.of(source)!.results.map(({ data }) => ({ data, from: source.id }));
      return [this.#at(source, count, shared, { kind: "read" })];
    });
  }

  #writes(task: TaskDeclaration, results: readonly Input[], step: DeclaredStep): Task<unknown>[] {
    const { targets } = this.#context.links.of(task);
    if (targets.length === 0) return [];
    const shared = this.#shared(task, "write");
    const parts = results.map(({ data }) => data);
    const input = parts.length === 1 ? parts[0] : concat(parts, { id: `${task.name}.rows` });
    const writes = targets.map((target) => this.#at(target, targets.length, shared, { kind: "write", input }));
    return finish(writes, step).map(({ data }) => data as Task<unknown>);
  }

  /** The operation as a function from a task's inputs to its results, if it changes anything. */
  #operation(task: TaskDeclaration): ((inputs: Input[]) => Part[]) | undefined {
    const { values, logic } = this.#context;
    const own = logic.get(task);
    if (own) {
      const entries = entriesOf(task.fields.params, "params");
      const params = Object.fromEntries(entries.map(([key, value]) => [nameOf(key, "a key"), values.data(value)]));
      const types = new Map(entries.map(([key, value]) => [nameOf(key, "a key"), values.typesIn(value)]));
      return (inputs) => [(options) => own(inputs, params, options, types)];
    }
    if (task.type !== "converter") return undefined;
    const fields = fieldsOf(task.fields.params, "a converter's params", ["from", "to"]);
    const text = (name: string): string | Task<string> =>
      values.text(fields[name] ?? refuse(task, `a converter's params have no "${name}"`), name);
    const change = { from: text("from"), to: text("to") };
    return (inputs) => inputs.map((input) => (options) => converter(input.data, { ...options, ...change }));
  }

  #translate(task: TaskDeclaration, payload: readonly unknown[] | undefined): Translated {
    const { links, values } = this.#context;
    const { name, type, fields } = task;
    const { targets, sources, after } = links.of(task);
    const readsItself = type === "reader" && sources.length > 0 && !sources.some(isTask);
    const parts = payload && !readsItself ? payload.map((data) => ({ data })) : this.#sources(task);
    const waits = after.flatMap((other) => this.lastOf(other));
    const waiting: TaskOptions = waits.length > 0 ? { after: waits } : {};
    const options = { ...values.options(fields, plainOptionNames), ...waiting };
    const before = task.input.triggers.map((form) => this.#trigger(task, form));
    const behind = task.output.triggers.map((form) => this.#trigger(task, form));
    // Its own reads wait as the task does.
    const waited = parts.map(
      (part): Part => (typeof part === "function" ? (given) => part({ ...waiting, ...given }) : part),
    );
    const operation = this.#operation(task);

    let results: Input[];
    if (operation) {
      const inputs = finish(waited, { name: `${name}.input`, triggers: before });
      results = finish(operation(inputs), { name, options, triggers: behind });
    } else if (type === "writer" && targets.length > 0) {
      results = finish(waited, { name: `${name}.input`, triggers: [...before, ...behind] });
      return { results, writes: this.#writes(task, results, { name, options }) };
    } else {
      const triggers = [...before, ...this.#stockTrigger(task), ...behind];
      results = finish(parts.map(asTask), { name, options, triggers });
    }
    return { results, writes: this.#writes(task, results, { name: `${name}.output` }) };
  }
}
