import type { Site } from "../../common/site.ts";
import { type GraphNode, reach } from "../../graph/node.ts";
import type { Pipeline } from "../../graph/pipeline.ts";
import { Task } from "../../graph/task.ts";
import { digest } from "../../state/folder.ts";
import type { Store } from "../../state/store.ts";
import { outlineOf, type Statement } from "./outline.ts";

interface Piece extends Statement {
  /** Its text, less the functions of the tasks that are written in it. */
  text: string;
  mentions: Set<string>;
  reached?: Set<string>;
}

interface Module {
  pieces: Piece[];
  lineStarts: number[];
  imports: Record<string, string>;
}

const wordsIn = (text: string): Set<string> => new Set(text.match(/[\p{L}_$][\p{L}\d_$]*/gu));

/** Options that change how hard a task tries, and not what it gives. */
const effortOptions = ["retries", "timeout", "concurrency", "rate", "every", "watch"];

/** A task's definition as text, with its functions' source and without the tasks that it needs. */
function definitionOf({ spec, options }: Task<unknown>): string {
  const seen = new WeakSet<object>();
  return JSON.stringify([spec, options], function (key, value) {
    if (this === options && effortOptions.includes(key)) return undefined;
    if (value instanceof Task) return "task";
    if (typeof value === "function" || typeof value === "bigint") return String(value);
    if (typeof value !== "object" || value === null) return value;
    if (seen.has(value) || "~standard" in value) return "object";
    seen.add(value);
    return value;
  });
}

/**
 * Tells whether a task's code has changed. Its digest covers its own definition, the statements that made it, and every
 * statement and local module that those could use. The function of another task counts only for that task.
 */
export class CodeDigests {
  readonly #modules = new Map<string, Module>();
  readonly #surroundings = new Map<string, string>();

  static async of(store: Store, { sources = {} }: Pipeline, nodes: readonly GraphNode[]): Promise<CodeDigests> {
    const digests = new CodeDigests();
    const functions = new Set(nodes.flatMap(({ task: { spec } }) => ("run" in spec ? String(spec.run) : [])));
    for (const [url, { code: withMap, imports }] of Object.entries(sources)) {
      const code = withMap.replace(/\n\/\/# sourceMappingURL=.*\s*$/, "");
      const pieces = (await outlineOf(store, url.replace(/\?.*/, ""), code)).map((statement) => {
        let text = code.slice(statement.start, statement.end);
        for (const source of /\brun\b|\.pipe\(/.test(text) ? functions : []) {
          // Only a function written in place is cut: one with a name of its own may be a helper too.
          const written = /^(async )?\*?run\(/.test(source) ? [source] : [`run: ${source}`, `.pipe(${source}`];
          for (const form of written) text = text.replaceAll(form, "");
        }
        return { ...statement, text, mentions: wordsIn(text) };
      });
      digests.#modules.set(url, {
        pieces,
        imports,
        lineStarts: [0, ...[...code.matchAll(/\n/g)].map(({ index }) => index + 1)],
      });
    }
    return digests;
  }

  /** The whole text of a module and of all that it imports. A package stands for itself by name and version. */
  #imported(target: string): string[] {
    const targets = reach([target], (url) => Object.values(this.#modules.get(url)?.imports ?? {}));
    return [...targets].flatMap(
      (url) => this.#modules.get(url)?.pieces.map(({ text }) => text) ?? url.replace(/\?.*/, ""),
    );
  }

  /** The names that a statement mentions, with those in the module's functions that it may call. */
  #reached({ pieces }: Module, piece: Piece): Set<string> {
    const called = ({ mentions }: Piece): Piece[] =>
      pieces.filter(
        ({ declares, text }) => declares.some((name) => mentions.has(name)) && /=>|\bfunction\b|\bclass\b/.test(text),
      );
    piece.reached ??= new Set([...reach([piece], called)].flatMap(({ mentions }) => [...mentions]));
    return piece.reached;
  }

  #usedFrom({ file, line, column = 1 }: Site, own: Set<string>): string[] {
    const module = this.#modules.get(file);
    if (!module) return [];
    const at = module.lineStarts[line - 1]! + column - 1;
    const names = new Set(own);
    const used = new Set(
      module.pieces.filter(
        ({ start, end, imports, declares }) =>
          (start <= at && at < end) || (imports !== undefined && declares.length === 0),
      ),
    );
    for (let size = -1; size !== used.size; ) {
      size = used.size;
      for (const { mentions, imports } of used) if (imports === undefined) for (const name of mentions) names.add(name);
      const declared = new Set(module.pieces.filter(({ declares }) => declares.some((name) => names.has(name))));
      const variables = [...declared].flatMap(({ declares, imports, text }) =>
        imports === undefined && !/^(export )?(async )?function/.test(text) ? declares : [],
      );
      // A bare statement, such as `lookup.set(…)` or `fill()`, may change a variable that it reaches.
      const changes = module.pieces.filter(
        (piece) =>
          piece.declares.length === 0 &&
          !piece.text.startsWith("export") &&
          variables.some((name) => this.#reached(module, piece).has(name)),
      );
      for (const piece of [...declared, ...changes]) used.add(piece);
    }
    const isStatic = (specifier: string): boolean =>
      module.pieces.some(({ imports, text }) => imports !== undefined && text.includes(JSON.stringify(specifier)));
    const imported = Object.entries(module.imports).filter(([specifier]) =>
      isStatic(specifier)
        ? [...used].some(({ text }) => text.includes(JSON.stringify(specifier)))
        : names.has("import"),
    );
    const texts = module.pieces
      .filter((piece) => used.has(piece) && piece.imports === undefined)
      .map(({ text }) => text);
    return [...texts, ...imported.flatMap(([, target]) => this.#imported(target))];
  }

  digest({ task }: GraphNode): string {
    const code = "run" in task.spec ? String(task.spec.run) : "";
    const key = JSON.stringify([task.frames, code]);
    if (!this.#surroundings.has(key)) {
      this.#surroundings.set(
        key,
        digest(task.frames.flatMap((frame) => this.#usedFrom(frame, wordsIn(code))).join("\n")),
      );
    }
    return digest(this.#surroundings.get(key) + definitionOf(task));
  }
}
