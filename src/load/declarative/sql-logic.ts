import { KirkeError } from "../../common/error.ts";
import { quoteName } from "../../common/quote.ts";
import { suggest } from "../../common/suggest.ts";
import { concat } from "../../graph/builtins.ts";
import { Task } from "../../graph/task.ts";
import { camelCase } from "./form.ts";
import type { Input, Logic } from "./logic.ts";

/** Text, comments, quoted names, words and `$params`, so that none is mistaken for another. */
const tokens =
  /\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|--[^\n]*|\/\*.*?\*\/|\$(\w*)\$.*?\$\1\$|"(?:[^"]|"")*"|\$?[\p{L}_][\p{L}\d_]*|;/gsu;

/** `ins` is every input as one table, `ins_0` is the first, and a task's id is what comes from that task. */
function tablesOf(inputs: readonly Input[]): Map<string, readonly Input[]> {
  const named = inputs.filter(({ from }) => from);
  return new Map([
    ...Map.groupBy(named, ({ from }) => from!.toLowerCase()),
    ...inputs.map((input, index): [string, Input[]] => [`ins_${index}`, [input]]),
    ["ins", inputs],
  ]);
}

function asTable(inputs: readonly Input[]): unknown {
  return inputs.length === 1 ? inputs[0]!.data : concat(inputs.map(({ data }) => data));
}

/** A DuckDB query over a task's inputs, with its `:params` bound as `$name`. */
export function sqlLogic(query: string): Logic {
  return (inputs, params, options) => {
    const byName = new Map(Object.entries(params).map(([name, value]) => [camelCase(name), value]));
    const found = [...query.matchAll(tokens)];
    const words = new Set(found.map(([word]) => word.replace(/^"|"$/g, "").replaceAll('""', '"').toLowerCase()));
    const tables = [...tablesOf(inputs)].filter(([name, members]) => words.has(name) && members.length > 0);
    const strings = [""];
    const values: unknown[] = [];
    const add = (text: string, ...value: unknown[]): void => {
      strings[strings.length - 1] += text;
      if (value.length > 0) strings.push("");
      values.push(...value);
    };
    for (const [index, [name, members]] of tables.entries()) {
      add(`${index ? "," : "with"} ${quoteName(name)} as (select * from `, asTable(members));
      add(")");
    }
    add(tables.length > 0 ? " select * from (" : "");
    let at = 0;
    for (const { 0: word, 1: dollarQuote, index } of found) {
      if (word !== ";" && (!word.startsWith("$") || dollarQuote !== undefined)) continue;
      add(query.slice(at, index));
      at = index + word.length;
      if (word === ";") {
        if (query.slice(at).replace(/--[^\n]*|\s+/g, "") === "") continue;
        throw new KirkeError("usage", "SQL logic is one query, but this goes on after a semicolon");
      }
      const name = [word.slice(1), camelCase(word.slice(1).replaceAll("_", "-"))].find((key) => byName.has(key));
      if (name === undefined) {
        const hint = suggest(word.slice(1), [...byName.keys()]) ?? "Add it to the task's :params.";
        throw new KirkeError("usage", `the query uses ${word}, which is not among the task's params`, { hint });
      }
      add("", byName.get(name));
    }
    add(query.slice(at) + (tables.length > 0 ? "\n)" : ""));
    const used = new Set(tables.flatMap(([, members]) => members));
    const unused = inputs.filter((input) => !used.has(input) && input.data instanceof Task).map(({ data }) => data);
    return new Task({ kind: "sql", strings, values }, { ...options, after: [...(options.after ?? []), ...unused] });
  };
}
