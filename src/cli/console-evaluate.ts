import type { Runtime } from "node:inspector";
import { Session } from "node:inspector/promises";
import { Script } from "node:vm";
import { KirkeError } from "../common/error.ts";

const handOver = Symbol.for("kirke.console");
const unfinished =
  /^(Unexpected end of input|missing \) after argument list|Unterminated template|Missing } in template)/;

/**
 * Evaluates JavaScript in the global scope through V8's own REPL mode, in which `await` works at the top level and
 * `const` can be declared again. Unlike `node:repl`, it lets the caller wait for one line before the next is read.
 */
export class Evaluator {
  readonly #session = new Session();

  constructor() {
    this.#session.connect();
  }

  async #valueOf({ objectId, value, unserializableValue }: Runtime.RemoteObject): Promise<{ value: unknown }> {
    const { result: global } = await this.#session.post("Runtime.evaluate", { expression: "globalThis" });
    await this.#session.post("Runtime.callFunctionOn", {
      objectId: global.objectId,
      functionDeclaration: `function (value) { this[Symbol.for("${handOver.description}")] = value; }`,
      arguments: [{ objectId, value, unserializableValue }],
    });
    return { value: Reflect.get(globalThis, handOver) };
  }

  /** The value of the code, awaited. Throws what the code throws. */
  async evaluate(code: string): Promise<unknown> {
    const expression = /^\s*\{.*\}\s*$/s.test(code) ? `(${code})` : code;
    const parameters = { expression, replMode: true, objectGroup: "line" } as Runtime.EvaluateParameterType;
    const { result, exceptionDetails } = await this.#session.post("Runtime.evaluate", parameters);
    const { value } = await this.#valueOf(exceptionDetails?.exception ?? result);
    await this.#session.post("Runtime.releaseObjectGroup", { objectGroup: "line" });
    if (!exceptionDetails) return value;
    if (Object(value).code !== "ERR_VM_DYNAMIC_IMPORT_CALLBACK_MISSING") throw value;
    throw new KirkeError("usage", "the console has no import()", {
      hint: "Use require(), which loads ES modules too.",
    });
  }

  /** Whether the code stops in the middle of a statement. Nothing of it runs. */
  static needsMore(code: string): boolean {
    try {
      new Script(`async () => {${code}\n}`);
      return false;
    } catch (error) {
      const { message, stack = "" } = error as Error;
      // The error's first line gives its position: on the added line, the fault is only that the code ended.
      const line = Number(/:(\d+)\n/.exec(stack)?.[1]);
      return line > code.split("\n").length || unfinished.test(message);
    }
  }

  close(): void {
    this.#session.disconnect();
  }
}
