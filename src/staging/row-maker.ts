export type RowMaker = (columns: readonly unknown[][], count: number) => unknown[];

/** Compiles the loop that turns columns into plain objects. One literal gives every row the same hidden class. */
export function rowMaker(names: readonly string[], scalar = false): RowMaker {
  if (scalar) return ([values]) => values!.slice();
  const keyOf = (name: string): string => (name === "__proto__" ? '["__proto__"]' : JSON.stringify(name));
  return new Function(
    "columns",
    "count",
    `const [${names.map((_, index) => `c${index}`)}] = columns, rows = new Array(count);
    for (let i = 0; i < count; i++) rows[i] = { ${names.map((name, index) => `${keyOf(name)}: c${index}[i]`)} };
    return rows;`,
  ) as RowMaker;
}
