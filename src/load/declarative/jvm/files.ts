import { isUtf8 } from "node:buffer";
import { appendFileSync, readFileSync, rmSync, type Stats, statSync, truncateSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf } from "../../../common/error.ts";
import type { Helpers } from "../../../graph/context.ts";
import { textOf } from "./casts.ts";
import { cljs, isTruthy } from "./core.ts";
import { FileNotFoundException, IOException, unsupported } from "./exceptions.ts";
import { show } from "./strings.ts";

const encodings: Record<string, BufferEncoding> = { "utf-8": "utf8", utf8: "utf8", "iso-8859-1": "latin1" };

function pathOf(given: unknown, name: string): string {
  const text = textOf(given, name);
  if (/^[a-z]{2,}:\/\//i.test(text) && !text.startsWith("file:"))
    unsupported(`${name} takes a file, and a URL belongs in the task's :input or :output`);
  return text.startsWith("file:/") ? fileURLToPath(text) : resolve(text.replace(/^file:/, ""));
}

function optionsOf(pairs: readonly unknown[], name: string): { append: boolean; encoding: BufferEncoding } {
  const map = cljs("hash-map", ...pairs);
  const option = (key: string, fallback?: string): unknown => cljs("get", map, cljs("keyword", key), fallback);
  const charset = String(option("encoding", "UTF-8"));
  const encoding =
    encodings[charset.toLowerCase()] ?? unsupported(`${name} takes UTF-8 or ISO-8859-1, and not ${charset}`);
  return { append: isTruthy(option("append")), encoding };
}

function attempt<T>(name: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new (Object(error).syscall === "open" ? FileNotFoundException : IOException)(`${name}: ${messageOf(error)}`);
  }
}

/** `slurp` and `spit` for one call of a task's logic. */
export class Files {
  readonly #ctx: Pick<Helpers, "dryRun" | "log">;
  /** What a dry run would have written, which its own `slurp` sees. */
  readonly #unwritten = new Map<string, Buffer>();
  /** The sizes that files had before they were appended to. */
  readonly #sizes = new Map<string, number | undefined>();

  constructor(ctx: Pick<Helpers, "dryRun" | "log">) {
    this.#ctx = ctx;
  }

  slurp(file: unknown, ...options: unknown[]): string {
    const path = pathOf(file, "slurp");
    const bytes = this.#unwritten.get(path) ?? attempt("slurp", () => readFileSync(path));
    const { encoding } = optionsOf(options, "slurp");
    if (encoding === "utf8" && !isUtf8(bytes)) unsupported(`slurp: ${file} is not UTF-8, so give its :encoding`);
    return bytes.toString(encoding);
  }

  spit(file: unknown, content: unknown, ...options: unknown[]): null {
    const [path, text] = [pathOf(file, "spit"), show(content)];
    const { append, encoding } = optionsOf(options, "spit");
    const bytes = Buffer.from(text, encoding);
    if (bytes.toString(encoding) !== text) unsupported(`spit: the encoding of ${file} lacks a character of the text`);
    const stats = (): Stats | undefined => statSync(path, { throwIfNoEntry: false });
    if (this.#ctx.dryRun) {
      const before = this.#unwritten.get(path);
      if (!before) this.#ctx.log("%s", `the dry run leaves out spit to ${file}`);
      const kept = append ? (before ?? (stats()?.isFile() ? readFileSync(path) : undefined)) : undefined;
      this.#unwritten.set(path, kept ? Buffer.concat([kept, bytes]) : bytes);
      return null;
    }
    if (!append) this.#sizes.delete(path);
    else if (!this.#sizes.has(path) && stats()?.isFile() !== false) this.#sizes.set(path, stats()?.size);
    attempt("spit", () => (append ? appendFileSync : writeFileSync)(path, bytes));
    return null;
  }

  /** Takes back what was appended, so that logic that failed can run again. */
  undoAppends(): void {
    for (const [path, size] of this.#sizes) {
      if (size === undefined) rmSync(path, { force: true });
      else truncateSync(path, size);
    }
  }
}
