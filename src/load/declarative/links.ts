import { suggest } from "../../common/suggest.ts";
import { byKeywords } from "../../connectors/parse-location.ts";
import { secretsIn } from "../../graph/credentials.ts";
import { reach } from "../../graph/node.ts";
import type { TaskDeclaration } from "./declarations.ts";
import { type Form, fieldOf, itemsOf, nameOf, refuse } from "./form.ts";

type Declared = TaskDeclaration;

export const isTask = (end: Declared | Form): end is Declared => "graph" in end;

const stockTriggers = ["logger", "validator"] as const;
export type TriggerTarget = Declared | (typeof stockTriggers)[number];

/** How one task is joined to the others. */
export interface TaskLinks {
  /** Tasks and locations in the order of `ins`: its own `:input`, then the tasks that push to it. */
  sources: (Declared | Form)[];
  /** The locations of its `:output` that are not tasks. */
  targets: Form[];
  consumers: Declared[];
  after: Declared[];
  /** The tasks that its triggers start. */
  starts: Declared[];
}

/** Resolves a file's ids into links, and works out which tasks run, and when. */
export class Links {
  readonly warnings: string[] = [];
  /** The tasks of a plain run, each behind those that it takes data from. */
  readonly running: Declared[];
  readonly #ordered: Declared[];
  readonly #byId: Map<string, Declared[]>;
  readonly #links = new Map<Declared, TaskLinks>();

  constructor(tasks: readonly Declared[]) {
    this.#byId = Map.groupBy(tasks, ({ id }) => id);
    for (const task of tasks) this.#links.set(task, this.#ownLinks(task));
    for (const task of tasks) this.#push(task);
    for (const task of tasks) for (const source of this.upstream(task)) this.of(source).consumers.push(task);
    this.#ordered = this.#order(tasks);
    this.running = this.#findRunning();
  }

  of(task: Declared): TaskLinks {
    return this.#links.get(task)!;
  }

  upstream(task: Declared): Declared[] {
    return this.of(task).sources.filter(isTask);
  }

  /** A triggered task and all that its data flows on to, in running order. */
  startedBy(target: Declared): Declared[] {
    const reached = reach([target], (task) => (task.output.closed ? [] : this.of(task).consumers));
    return this.#ordered.filter((task) => reached.has(task));
  }

  #find(id: string, form: Form, from: Declared): Declared | undefined {
    const found = this.#byId.get(id) ?? [];
    const own = found.find(({ graph }) => graph === from.graph);
    if (own || found.length === 1) return own ?? found[0];
    if (found.length === 0) return [...this.#byId.values()].flat().find(({ name }) => name === id);
    return refuse(form, `several graphs have a task "${id}"`, `Write ${found.map(({ name }) => name).join(" or ")}.`);
  }

  #task(form: Form, from: Declared, otherNames: readonly string[] = []): Declared {
    const id = nameOf(form, "a task's id").replace(/^id:/, "");
    const found = this.#find(id, form, from);
    return found ?? refuse(form, `no task has the id "${id}"`, suggest(id, [...this.#byId.keys(), ...otherNames]));
  }

  /** Text is a task's id unless it has a scheme, a folder or an extension and no task has it. */
  #end(form: Form, from: Declared): Declared | Form {
    if (form.kind !== "atom") return form;
    const text = nameOf(form, "a location");
    const isAddress = byKeywords(text) !== undefined || secretsIn(text).length > 0;
    if (isAddress && !this.#byId.has(text)) return form;
    if (text.startsWith("id:") || !/[:/\\.*]|^-$/.test(text)) return this.#task(form, from);
    return this.#find(text, form, from) ?? form;
  }

  /** What a trigger names. `id:logger` reaches a task that has a stock trigger's name. */
  triggerTarget(trigger: Form, from: Declared): TriggerTarget {
    const form = trigger.kind === "map" ? fieldOf(trigger, "trigger") : trigger;
    if (!form) refuse(trigger, 'a trigger has no key "trigger"', 'Give it "logger", "validator" or a task\'s id.');
    return stockTriggers.find((name) => name === nameOf(form, "a trigger")) ?? this.#task(form, from, stockTriggers);
  }

  #ownLinks(task: Declared): TaskLinks {
    const triggered = [...task.input.triggers, ...task.output.triggers].map((form) => this.triggerTarget(form, task));
    return {
      sources: task.input.locations.map((form) => this.#end(form, task)),
      targets: [],
      consumers: [],
      after: itemsOf(task.fields.after).map((form) => this.#task(form, task)),
      starts: triggered.filter((target) => typeof target !== "string"),
    };
  }

  #push(task: Declared): void {
    for (const end of task.output.locations.map((form) => this.#end(form, task))) {
      if (!isTask(end)) this.of(task).targets.push(end);
      // A link that is declared from both ends is one link.
      else if (!this.of(end).sources.includes(task)) this.of(end).sources.push(task);
    }
  }

  #order(tasks: readonly Declared[]): Declared[] {
    const earlier = new Map(tasks.map((task) => [task, new Set([...this.upstream(task), ...this.of(task).after])]));
    for (const task of tasks) for (const target of this.of(task).starts) earlier.get(target)!.add(task);
    const later = new Map(tasks.map((task): [Declared, Declared[]] => [task, []]));
    for (const [task, others] of earlier) for (const other of others) later.get(other)!.push(task);
    const ordered = tasks.filter((task) => earlier.get(task)!.size === 0);
    for (const task of ordered) {
      for (const next of later.get(task)!) {
        earlier.get(next)!.delete(task);
        if (earlier.get(next)!.size === 0) ordered.push(next);
      }
    }
    const stuck = tasks.find((task) => earlier.get(task)!.size > 0);
    if (!stuck) return ordered;
    const back = (task: Declared): Declared[] => [...earlier.get(task)!].slice(0, 1);
    const [start] = back([...reach([stuck], back)].at(-1)!) as [Declared];
    const cycle = [...reach([start], back), start].reverse();
    return refuse(start, `tasks form a cycle: ${cycle.map(({ name }) => name).join(" → ")}`);
  }

  #warn({ name, site }: Declared, why: string): void {
    this.warnings.push(`"${name}" (line ${site.line}) ${why}`);
  }

  #findRunning(): Declared[] {
    const running = new Set<Declared>();
    const triggered = new Set<Declared>();
    const targets = new Set<Declared>();
    for (const task of this.#ordered) {
      const { sources, starts, after } = this.of(task);
      const upstream = this.upstream(task);
      const dry = upstream.find((source) => source.output.closed || !(running.has(source) || triggered.has(source)));
      if (dry) {
        const why = dry.output.closed ? "has an empty output" : "never runs";
        this.#warn(task, `can never receive data: "${dry.name}" ${why}`);
      } else if (upstream.some((source) => !running.has(source))) triggered.add(task);
      else if (sources.length > 0 || (task.fields.operation && !targets.has(task))) running.add(task);
      else if (!targets.has(task)) this.#warn(task, "can never receive data: it has no input, and nothing sends to it");
      if (targets.has(task) && !running.has(task)) triggered.add(task);
      if (running.has(task) || triggered.has(task)) for (const target of starts) targets.add(target);
      const missed = after.find((other) => !running.has(other));
      if (missed && running.has(task))
        refuse(task, `"${task.name}" waits for "${missed.name}", which no plain run has`);
    }
    for (const target of targets) this.#refuseMixing(target);
    return [...running];
  }

  /** A triggered run has only its payload, so a task that also needs data from outside it would get half its input. */
  #refuseMixing(target: Declared): void {
    const started = this.startedBy(target);
    for (const task of started.slice(1)) {
      const other = this.upstream(task).find((source) => !started.includes(source));
      if (other) {
        const message = `"${task.name}" takes data from "${other.name}", and also from the trigger "${target.name}"`;
        const hint = "Link the tasks with :output in place of the trigger, or give the trigger tasks of its own.";
        refuse(task, message, hint);
      }
    }
  }
}
