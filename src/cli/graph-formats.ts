import type { GraphNode } from "../graph/node.ts";
import { isEffect } from "../graph/task.ts";
import { visible } from "../ui/visible.ts";

type Role = "param" | "read" | "effect" | "step";

const roleOf = ({ task }: GraphNode): Role =>
  isEffect(task) ? "effect" : task.spec.kind === "param" || task.spec.kind === "read" ? task.spec.kind : "step";

/** Edges between positions in `nodes`. Pictures use these as ids, so a name only ever appears in a label. */
function edgesOf(nodes: readonly GraphNode[]): { from: number; to: number; orderOnly: boolean }[] {
  const positions = new Map(nodes.map((node, index) => [node, index]));
  return nodes.flatMap(({ needs, after }, to) => [
    ...needs.map((node) => ({ from: positions.get(node)!, to, orderOnly: false })),
    ...after.map((node) => ({ from: positions.get(node)!, to, orderOnly: true })),
  ]);
}

const lines = (...parts: string[]): string => `${parts.join("\n")}\n`;

/** A line for each task, in an order in which they can run. */
export function asOutline(nodes: readonly GraphNode[]): string {
  const names = (others: readonly GraphNode[]): string => others.map(({ name }) => visible(name)).join(", ");
  const width = nodes.reduce((widest, { name }) => Math.max(widest, visible(name).length), 0);
  return lines(
    ...nodes.map(({ name, task, needs, after }) => {
      const edges = [needs.length > 0 && `← ${names(needs)}`, after.length > 0 && `after ${names(after)}`];
      return `${visible(name).padEnd(width)}  ${task.spec.kind.padEnd(7)}  ${edges.filter(Boolean).join("; ")}`.trimEnd();
    }),
  );
}

const dotStyles: Record<Role, string> = {
  param: 'shape=ellipse, fillcolor="#f3f4f6"',
  read: 'fillcolor="#dbeafe"',
  step: 'fillcolor="#ffffff"',
  effect: 'fillcolor="#fde68a"',
};

export function asDot(nodes: readonly GraphNode[]): string {
  const label = (name: string): string => visible(name).replace(/["\\]/g, "\\$&").replaceAll("&", "&amp;");
  return lines(
    "digraph pipeline {",
    "  rankdir=LR;",
    '  node [shape=box, style="rounded,filled", fontname="Helvetica"];',
    ...nodes.map(
      (node, id) => `  n${id} [label="${label(node.name)}\\n${node.task.spec.kind}", ${dotStyles[roleOf(node)]}];`,
    ),
    ...edgesOf(nodes).map(({ from, to, orderOnly }) => `  n${from} -> n${to}${orderOnly ? " [style=dashed]" : ""};`),
    "}",
  );
}

const mermaidShapes: Record<Role, [string, string]> = {
  param: ["([", "])"],
  read: ["[(", ")]"],
  step: ["[", "]"],
  effect: ["[[", "]]"],
};

export function asMermaid(nodes: readonly GraphNode[]): string {
  const label = (name: string): string =>
    visible(name).replace(/[^\p{L}\p{N} ._-]/gu, (character) => `#${character.codePointAt(0)};`);
  return lines(
    "flowchart LR",
    ...nodes.map((node, id) => {
      const [open, close] = mermaidShapes[roleOf(node)];
      return `  n${id}${open}"${label(node.name)}"${close}`;
    }),
    ...edgesOf(nodes).map(({ from, to, orderOnly }) => `  n${from} ${orderOnly ? "-.->" : "-->"} n${to}`),
  );
}

export async function asSvg(nodes: readonly GraphNode[]): Promise<string> {
  const { Graphviz } = await import("@hpcc-js/wasm-graphviz");
  return (await Graphviz.load()).dot(asDot(nodes));
}
