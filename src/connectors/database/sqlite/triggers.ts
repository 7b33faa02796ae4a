import type { TableName } from "../model.ts";
import type { Session } from "../session.ts";
import type { TargetTrigger } from "../triggers.ts";

export async function sqliteTriggers(_session: Session, _tables: readonly TableName[]): Promise<TargetTrigger[]> {
  return [];
}
