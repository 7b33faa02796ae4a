import { digest } from "../../state/folder.ts";
import type { Store } from "../../state/store.ts";

/** One top-level statement of a module. It holds names and positions only, since source text can hold secrets. */
export interface Statement {
  start: number;
  end: number;
  declares: string[];
  /** Which of the module's import declarations it is. */
  imports?: number;
}

// biome-ignore lint/suspicious/noExplicitAny: only a few fields of a few kinds of ESTree node are looked at
type Node = any;

function namesIn(pattern: Node): string[] {
  if (!pattern) return [];
  if (pattern.type === "Identifier") return [pattern.name];
  const inner = pattern.properties ?? pattern.elements ?? [pattern.value ?? pattern.argument ?? pattern.left];
  return inner.flatMap(namesIn);
}

function declaredBy(node: Node): string[] {
  const { declarations, id, specifiers = [] } = node.declaration ?? node;
  if (node.type === "ImportDeclaration") return specifiers.map(({ local }: Node) => local.name);
  return declarations ? declarations.flatMap((declarator: Node) => namesIn(declarator.id)) : namesIn(id);
}

async function parse(code: string): Promise<Statement[]> {
  const { parseSync } = await import("oxc-parser");
  let imports = 0;
  return parseSync("module.js", code, { sourceType: "module" }).program.body.map((node: Node) => ({
    start: node.start,
    end: node.end,
    declares: declaredBy(node),
    imports: node.type === "ImportDeclaration" ? imports++ : undefined,
  }));
}

/** A module's statements. They are kept in the state, so that the parser loads only after an edit. */
export async function outlineOf(store: Store, file: string, code: string): Promise<Statement[]> {
  const current = digest(code);
  const [kept] = store.all<{ outline: string }>(
    "select outline from outlines where file = ? and digest = ?",
    file,
    current,
  );
  if (kept) return JSON.parse(kept.outline);
  const statements = await parse(code);
  store.run("insert or replace into outlines values (?, ?, ?)", file, current, JSON.stringify(statements));
  return statements;
}
