import { KirkeError } from "../../../common/error.ts";
import { suggest } from "../../../common/suggest.ts";
import type { WriteRequest } from "../../../formats/contract.ts";
import type { ConnectorContext, WriteResult } from "../../connector.ts";
import type { Location } from "../../location.ts";
import { intentOf, withSession } from "../engines/open.ts";
import type { Input } from "../schema/model.ts";
import { stagedInput } from "./mapping.ts";
import { type Plan, writeTables } from "./write-tables.ts";

const modes = ["replace", "append", "merge"];

export function checkMode({ mode, incremental, targetTriggers = "off" }: WriteRequest): void {
  if (!["off", "fire"].includes(targetTriggers)) {
    throw new KirkeError("usage", `targetTriggers is "off" or "fire", not ${JSON.stringify(targetTriggers)}`);
  }
  if (mode !== undefined && !modes.includes(mode)) {
    throw new KirkeError("usage", `"${mode}" is not a mode`, { hint: suggest(String(mode), modes) });
  }
  if (incremental && mode === "replace") {
    throw new KirkeError("usage", "a replace would lose rows: an incremental read gives only the new ones", {
      hint: 'Use mode: "merge" with a key, or "append".',
    });
  }
}

/** Opens the target and writes the tables to it. */
export async function writeInputs(
  location: Location,
  given: readonly Input[],
  options: WriteRequest,
  io: ConnectorContext,
  plan: Plan = {},
): Promise<WriteResult> {
  const inputs = [...given];
  // A transaction in DuckDB does not see the tables that are staged after it has begun.
  for (const [at, input] of location.kind === "duckdb" ? given.entries() : []) {
    inputs[at] = await stagedInput(input, io.staging);
  }
  const unchecked = options.mode === "replace" || plan.sourceKeys !== undefined;
  return withSession(location, { ...intentOf(options, "write"), unchecked }, io, (session) =>
    writeTables(session, inputs, options, plan),
  );
}
