import { expectTypeOf, test } from "vitest";
import {
  type Decimal,
  defineTask,
  param,
  type Row,
  type Rows,
  read,
  run,
  skip,
  sql,
  type Task,
  type WriteCounts,
  write,
} from "../index.ts";

const two = defineTask({ run: async () => 2 });
const people = read<{ name: string; born: string }>("people.csv");

test("results flow along needs and pipe", () => {
  const label = defineTask({ needs: { two, people }, run: ({ two, people }) => `${two.toFixed()} of ${people.count}` });
  expectTypeOf(label).toEqualTypeOf<Task<string>>();
  expectTypeOf(two.pipe((n) => (n > 1 ? [n] : skip))).toEqualTypeOf<Task<number[]>>();
  // @ts-expect-error a need that was not declared
  defineTask({ needs: { two }, run: ({ three }) => three });
});

test("a need shadows a helper", () => {
  defineTask({ needs: { log: two }, run: ({ log }) => expectTypeOf(log).toEqualTypeOf<number>() });
});

test("each and generators give rows, in the form that a table gives back", () => {
  const mapped = defineTask({ each: people, run: ({ name }) => (name ? { name, seen: new Date() } : skip) });
  expectTypeOf(mapped).toEqualTypeOf<Task<Rows<{ name: string; seen: string }>>>();
  const stream = defineTask({
    async *run() {
      yield 1;
    },
  });
  expectTypeOf(stream).toExtend<Task<Rows<number>>>();
  const fanned = defineTask({
    each: stream,
    *run(n) {
      yield { half: n / 2 };
    },
  });
  expectTypeOf(fanned).toEqualTypeOf<Task<Rows<{ half: number }>>>();
  const batched = defineTask({ each: people, batch: 10, run: (rows) => rows.map(({ name }) => name) });
  expectTypeOf(batched).toEqualTypeOf<Task<Rows<string>>>();
  // @ts-expect-error a column that the rows lack
  defineTask({ each: people, run: (row) => row.nmae });
});

test("a schema gives the row type", () => {
  const typed = read("a.csv", {
    schema: { id: "bigint", note: "text?", total: "decimal(12,2)", wide: "decimal(30,2)", tags: "text[]" },
  });
  expectTypeOf(typed).toEqualTypeOf<
    Task<Rows<{ id: bigint; note: string | null; total: number; wide: Decimal; tags: string[] }>>
  >();
  expectTypeOf(defineTask({ query: sql`select 1 as n`, schema: { n: "integer" } })).toEqualTypeOf<
    Task<Rows<{ n: number }>>
  >();
  // @ts-expect-error not a schema type
  read("a.csv", { schema: { id: "interger" } });
});

test("params, writes and run", async () => {
  const to = param({ default: "out.db" });
  expectTypeOf(to).toEqualTypeOf<Task<string>>();
  expectTypeOf(param({ type: "integer" })).toEqualTypeOf<Task<number>>();
  expectTypeOf(write(people, to, { table: to, mode: "merge", key: "id" })).toEqualTypeOf<Task<WriteCounts>>();
  expectTypeOf(write(people, to, { returning: true })).toEqualTypeOf<Task<Rows<Row>>>();
  // @ts-expect-error not a mode
  write(people, to, { mode: "upsert" });
  const { results } = await run({ two, people });
  expectTypeOf(results).toEqualTypeOf<{ two: number; people: { name: string; born: string }[] }>();
});
