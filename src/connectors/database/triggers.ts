import type { TableName } from "./model.ts";

export type TriggerEvent = "insert" | "update" | "delete";

/** A trigger of a target's table that is in force. */
export interface TargetTrigger {
  name: string;
  table: TableName;
  events: TriggerEvent[];
  /** The statements that turn it off and on again inside a transaction, or why there are none. */
  switch: { off: string; on: string } | { refusal: string };
}
