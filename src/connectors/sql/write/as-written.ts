import type { Staging } from "../../../staging/staging.ts";
import { withAsWritten } from "../../../staging/table.ts";
import { typeInfo } from "../../../types/logical.ts";
import type { Input } from "../schema/model.ts";
import type { Route } from "./fit.ts";

const RESPELLED = ["decimal", "float", "boolean", "timestamp", "time"];

/**
 * The columns that go into text columns, if one of them would get another spelling there than a file has: `1.1` and
 * `1.10` would both be `1.10`.
 */
export function wantedAsWritten(routes: readonly Route[]): string[] | undefined {
  const texts = routes
    .filter(
      ({ target: { type }, fitted, conversion }) =>
        type.holds === "VARCHAR" && !type.numeral && fitted.type === "VARCHAR" && !conversion,
    )
    .map(({ column }) => column);
  return texts.some(({ type }) => RESPELLED.includes(typeInfo(type).kind)) ? texts.map(({ name }) => name) : undefined;
}

/** The input with its rows staged, and still able to give a file's own text. */
export async function stagedInput(input: Input, staging: Staging): Promise<Input> {
  const source = await input.table();
  const table = withAsWritten(await staging.stage(source), source.asWritten);
  return { ...input, stream: undefined, table: async () => table };
}
