import { parseSync } from "oxc-parser";
import type { Pipeline } from "../graph/pipeline.ts";
import type { Task, UserFunction } from "../graph/task.ts";
import { errorPolicy } from "../graph/task-options.ts";

// biome-ignore lint/suspicious/noExplicitAny: only a few fields of a few kinds of ESTree node are looked at
type Node = any;

/** What the text of a function shows. Variables go by name alone, so it errs towards finding that one is shared. */
export interface Traits {
  /** It uses `ctx.run`, and `ctx.state`. */
  startsTasks: boolean;
  usesState: boolean;
  /** The variables outside it that it or a helper changes, its needs included, and those that they use. */
  changes: string[];
  uses: string[];
}

const changing = new Set(["add", "set", "delete", "clear", "push", "pop", "shift", "unshift", "splice"]);

function* nodesIn(node: Node, parent?: Node): Generator<[node: Node, parent: Node]> {
  if (typeof node !== "object" || node === null) return;
  if (typeof node.type === "string") yield [node, parent];
  for (const child of Object.values(node)) yield* nodesIn(child, node.type ? node : parent);
}

/** The variables that a piece of code names. */
const namesIn = (code: Node): string[] =>
  [...nodesIn(code)].flatMap(([node, parent]) => {
    const isKey = (parent?.property === node || parent?.key === node) && !parent.computed && !parent.shorthand;
    return node.type === "Identifier" && !isKey ? node.name : [];
  });

const keysOf = (pattern: Node): string[] => pattern?.properties?.map(({ key }: Node) => key?.name) ?? [];

/** The variable that an expression such as `a.b[c].d()` starts from. */
function rootOf(node: Node): string {
  const inner = node && (node.object ?? node.callee ?? node.expression ?? node.left);
  return inner ? rootOf(inner) : node?.type === "ThisExpression" ? "this" : (node?.name ?? "");
}

function changedBy(node: Node, parent: Node): string {
  // `client ??= connect()` gives each process a client of its own, which is as good as one for all.
  if (node.operator === "??=" && node.left.type === "Identifier") return "";
  if (node.type === "AssignmentExpression") return rootOf(node.left);
  if (node.type === "UpdateExpression" || node.operator === "delete") return rootOf(node.argument);
  // What is awaited, as in `await cache.set(…)`, is a call to a server rather than a change to a collection.
  const changes =
    node.type === "CallExpression" && changing.has(node.callee.property?.name) && parent.type !== "AwaitExpression";
  return changes && node.callee.object.type !== "CallExpression" ? rootOf(node.callee) : "";
}

/** What a function changes and uses from outside. What it takes from `shared` parameters is from outside too. */
function outsideOf(code: Node, shared: readonly string[] = []): Pick<Traits, "changes" | "uses"> {
  const nodes = [...nodesIn(code)];
  const declared = nodes.flatMap(([node]) =>
    shared.includes(rootOf(node.init)) && node.init.type !== "CallExpression"
      ? []
      : namesIn([node.id, node.params, node.param]),
  );
  const own = new Set(declared.filter((name) => !shared.includes(name)));
  return {
    changes: nodes.map(([node, parent]) => changedBy(node, parent)).filter((name) => name && !own.has(name)),
    uses: namesIn(code).filter((name) => !own.has(name)),
  };
}

const functionsIn = (code: Node): Node[] =>
  [...nodesIn(code)].flatMap(([node, parent]) => (node.params && parent?.kind !== "constructor" ? node : []));

const changesIn = (functions: Node[]): string[] => functions.flatMap((code) => outsideOf(code).changes);

/** Reads the functions of one pipeline, and the helpers in the user's own files that they can reach. */
export class FunctionReader {
  /** The top-level definitions of all those files, by name. */
  readonly #definitions = new Map<string, Node[]>();
  readonly #sources: string[];
  readonly #known = new Map<Task<unknown>, Traits[]>();
  readonly #tasks: readonly Task<unknown>[];
  #changed: Set<string> | undefined;

  constructor(tasks: readonly Task<unknown>[], sources: Pipeline["sources"] = {}) {
    this.#tasks = tasks;
    this.#sources = Object.values(sources).map(({ code }) => code);
  }

  #definitionsOf(name: string): Node[] {
    const define = (name: string, node: Node): unknown =>
      node && this.#definitions.set(name, [...(this.#definitions.get(name) ?? []), node]);
    for (const code of this.#sources.splice(0)) {
      for (const statement of parseSync("module.js", code, { sourceType: "module" }).program.body as Node[]) {
        const node = statement.declaration ?? statement;
        if (node.id) define(node.id.name, node);
        for (const { id, init } of node.declarations ?? []) for (const name of namesIn(id)) define(name, init);
        for (const { local, imported } of node.specifiers ?? []) define(local.name, imported);
      }
    }
    return this.#definitions.get(name) ?? [];
  }

  /** Follows names to their definitions. What a top-level `counter()` or `new Tally()` gave lasts, with its variables. */
  #through(names: readonly string[]): Pick<Traits, "changes" | "uses"> {
    const reached = new Set(names);
    const changes: string[] = [];
    for (const name of reached) {
      for (const node of this.#definitionsOf(name)) {
        const makers = namesIn(node.callee).flatMap((maker) => this.#definitionsOf(maker));
        changes.push(...changesIn(node.params ? [node] : node.type.startsWith("Class") ? [] : functionsIn(node)));
        if (changesIn(makers.flatMap(({ body }) => functionsIn(body))).length > 0) changes.push(name);
        for (const used of outsideOf(node).uses) reached.add(used);
      }
    }
    return { changes, uses: [...reached] };
  }

  /** `contextAt` is the place of `ctx` among the function's parameters. */
  traitsOf(code: UserFunction, contextAt: number): Traits {
    // The text of a method is an expression only inside an object.
    const parsed = [`(${code})`, `({${code}})`]
      .map((text) => parseSync("function.js", text, { sourceType: "module" }))
      .find(({ errors }) => errors.length === 0);
    const [whole] = functionsIn(parsed?.program);
    const context: Node = whole?.params[contextAt];
    const uses = (helper: string): boolean =>
      keysOf(context).includes(helper) ||
      (context?.name !== undefined &&
        nodesIn(whole).some(
          ([node]) =>
            (node.object?.name === context.name && node.property.name === helper) ||
            (node.init?.name === context.name && keysOf(node.id).includes(helper)),
        ));
    const shared = namesIn(context);
    const own = outsideOf(whole, shared);
    // A need is named as the variable that holds its task, whose definition is no helper of this function.
    const helpers = this.#through(own.uses.filter((name) => !shared.includes(name)));
    const usesState = uses("state");
    const isState = (name: string): boolean => usesState && shared.includes(name);
    return {
      startsTasks: uses("run"),
      usesState,
      changes: [...own.changes.filter((name) => !isState(name)), ...helpers.changes],
      uses: [...own.uses.filter((name) => name !== context?.name), ...helpers.uses],
    };
  }

  /** The traits of a task's function and of its `onError` handler. */
  ofTask(task: Task<unknown>): Traits[] {
    if (!this.#known.has(task)) {
      const { spec, options } = task;
      const { handler } = errorPolicy(options);
      const own = "run" in spec ? [this.traitsOf(spec.run, spec.kind === "run" ? 0 : 1)] : [];
      this.#known.set(task, handler ? [...own, this.traitsOf(handler, 2)] : own);
    }
    return this.#known.get(task)!;
  }

  startsTasks(task: Task<unknown>): boolean {
    return this.ofTask(task).some(({ startsTasks }) => startsTasks);
  }

  /** A variable that this task uses and that some task changes. Only one process can have the true one. */
  sharedVariable(task: Task<unknown>): string | undefined {
    this.#changed ??= new Set(this.#tasks.flatMap((other) => this.ofTask(other)).flatMap(({ changes }) => changes));
    const names = this.ofTask(task).flatMap(({ changes, uses }) => [...changes, ...uses]);
    return names.find((name) => this.#changed!.has(name));
  }
}
