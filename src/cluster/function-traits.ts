import { parseSync } from "oxc-parser";
import type { UserFunction } from "../graph/task.ts";

// biome-ignore lint/suspicious/noExplicitAny: only a few fields of a few kinds of ESTree node are looked at
type Node = any;

/** What the text of a function shows. It says nothing of the functions that this one calls. */
export interface Traits {
  /** It calls `ctx.run`. */
  startsTasks: boolean;
  /** What it changes that outlasts a call: `ctx.state`, one of its needs, or a variable from outside. */
  keeps?: string;
}

const changing = new Set(["add", "set", "delete", "clear", "push", "pop", "shift", "unshift", "splice"]);

function* nodesIn(node: Node, parent?: Node): Generator<[node: Node, parent: Node]> {
  if (typeof node !== "object" || node === null) return;
  if (typeof node.type === "string") yield [node, parent];
  for (const child of Object.values(node)) yield* nodesIn(child, node.type ? node : parent);
}

const namesIn = (pattern: Node): string[] =>
  [...nodesIn(pattern)].flatMap(([node]) => (node.type === "Identifier" ? node.name : []));

/** The variable that an expression such as `a.b[c].d()` starts from. */
function rootOf(node: Node): string | undefined {
  const inner = node && (node.object ?? node.callee ?? node.expression ?? node.left);
  return inner ? rootOf(inner) : node?.name;
}

function changedBy(node: Node, parent: Node): string | undefined {
  if (node.type === "AssignmentExpression") return rootOf(node.left);
  if (node.type === "UpdateExpression" || node.operator === "delete") return rootOf(node.argument);
  // What is awaited, as in `await cache.set(…)`, is a call to a server rather than a change to a collection.
  const changes =
    node.type === "CallExpression" && changing.has(node.callee.property?.name) && parent.type !== "AwaitExpression";
  return changes ? rootOf(node.callee) : undefined;
}

/** `contextAt` is the place of `ctx` among the function's parameters. */
export function traitsOf(code: UserFunction, contextAt: number): Traits {
  // The text of a method is an expression only inside an object.
  const parsed = [`(${code})`, `({${code}})`]
    .map((text) => parseSync("function.js", text, { sourceType: "module" }))
    .find(({ errors }) => errors.length === 0);
  const nodes = [...nodesIn(parsed?.program)];
  const context: Node = nodes.find(([node]) => node.params)?.[0].params[contextAt];
  const fromContext = namesIn(context);
  const uses = (helper: string): boolean =>
    fromContext.includes(helper) ||
    nodes.some(
      ([node]) =>
        (node.property?.name === helper && fromContext.includes(node.object?.name) && !context.properties) ||
        (fromContext.includes(node.init?.name) && namesIn(node.id).includes(helper)),
    );
  const declared = nodes.flatMap(([node]) =>
    fromContext.includes(rootOf(node.init) ?? "") && node.init.type !== "CallExpression"
      ? []
      : namesIn([node.id, node.params, node.param]),
  );
  const own = new Set(declared.filter((name) => !fromContext.includes(name)));
  const changed = nodes.map(([node, parent]) => changedBy(node, parent)).find((name) => name && !own.has(name));
  return { startsTasks: uses("run"), keeps: uses("state") ? "ctx.state" : changed };
}
