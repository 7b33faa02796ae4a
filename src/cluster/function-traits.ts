import { parseSync } from "oxc-parser";
import type { Pipeline } from "../graph/pipeline.ts";
import type { Task, UserFunction } from "../graph/task.ts";
import { errorPolicy } from "../graph/task-options.ts";

// biome-ignore lint/suspicious/noExplicitAny: only a few fields of a few kinds of ESTree node are looked at
type Node = any;

/** What the text of a function shows. Where it is unsure, it takes the function to keep something. */
export interface Traits {
  /** It calls `ctx.run`. */
  startsTasks: boolean;
  /** What it or a helper changes that outlasts a call: `ctx.state`, one of its needs, or a variable from outside. */
  keeps?: string;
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
  if (node.type === "AssignmentExpression") return rootOf(node.left);
  if (node.type === "UpdateExpression" || node.operator === "delete") return rootOf(node.argument);
  // What is awaited, as in `await cache.set(…)`, is a call to a server rather than a change to a collection.
  const changes =
    node.type === "CallExpression" && changing.has(node.callee.property?.name) && parent.type !== "AwaitExpression";
  return changes && node.callee.object.type !== "CallExpression" ? rootOf(node.callee) : "";
}

/** What a function changes and uses from outside. What it takes from `shared` parameters is from outside too. */
function outsideOf(code: Node, shared: readonly string[] = []): { changed?: string; used: string[] } {
  const nodes = [...nodesIn(code)];
  const declared = nodes.flatMap(([node]) =>
    shared.includes(rootOf(node.init)) && node.init.type !== "CallExpression"
      ? []
      : namesIn([node.id, node.params, node.param]),
  );
  const own = new Set(declared.filter((name) => !shared.includes(name)));
  return {
    changed: nodes.map(([node, parent]) => changedBy(node, parent)).find((name) => name && !own.has(name)),
    used: namesIn(code).filter((name) => !own.has(name) && !shared.includes(name)),
  };
}

const functionsIn = (code: Node): Node[] =>
  [...nodesIn(code)].flatMap(([node, parent]) => (node.params && parent?.kind !== "constructor" ? node : []));

const firstChangeIn = (functions: Node[]): string | undefined =>
  functions.map((code) => outsideOf(code).changed).find(Boolean);

/** Reads the functions of one pipeline, and the helpers in the user's own files that they can reach. */
export class FunctionReader {
  /** The top-level definitions of all those files, by name. */
  readonly #definitions = new Map<string, Node[]>();
  readonly #sources: string[];
  readonly #known = new Map<Task<unknown>, Traits>();

  constructor(sources: Pipeline["sources"] = {}) {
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

  /** What a maker such as `counter()` or `new Tally()` gave at the top of a file lasts, and so do its variables. */
  #changedThrough(names: readonly string[]): string | undefined {
    const reached = new Set(names);
    const makers = new Set<string>();
    for (const name of reached) {
      for (const node of this.#definitionsOf(name)) {
        const whole = node.params ? [node] : node.type.startsWith("Class") ? [] : functionsIn(node);
        for (const maker of node.params || node.id ? [] : namesIn(node.callee)) makers.add(maker);
        const changed = firstChangeIn(whole);
        if (changed) return changed;
        for (const used of outsideOf(node).used) reached.add(used);
      }
    }
    const made = [...makers].flatMap((maker) => this.#definitionsOf(maker)).flatMap((node) => functionsIn(node.body));
    return firstChangeIn(made);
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
    const { changed, used } = outsideOf(whole, namesIn(context));
    return { startsTasks: uses("run"), keeps: uses("state") ? "ctx.state" : (changed ?? this.#changedThrough(used)) };
  }

  /** The traits of a task's function together with those of its `onError` handler. */
  ofTask(task: Task<unknown>): Traits {
    if (!this.#known.has(task)) {
      const { spec, options } = task;
      const { handler } = errorPolicy(options);
      const own = "needs" in spec ? this.traitsOf(spec.run, spec.kind === "run" ? 0 : 1) : undefined;
      const handling = handler && this.traitsOf(handler, 2);
      const startsTasks = Boolean(own?.startsTasks || handling?.startsTasks);
      this.#known.set(task, { startsTasks, keeps: own?.keeps ?? handling?.keeps });
    }
    return this.#known.get(task)!;
  }
}
