import { typeInfo } from "../../../types/logical.ts";
import type { NativeType } from "./model.ts";

/** The type itself, or for a domain the built-in one under it. */
export function baseType({ type, needs, item }: NativeType): string {
  const domain = item ? undefined : needs?.[0];
  return domain?.sql?.startsWith(`create domain ${domain.name} as `)
    ? domain.sql.slice(`create domain ${domain.name} as `.length).replace(/ (not null|check).*/is, "")
    : type;
}

/** Whether a type holds points in time, lengths of time or times of day. */
export function timeKind(type: NativeType): "instant" | "interval" | "time" | undefined {
  const { kind } = typeInfo(type.holds);
  if (kind === "date" || kind === "timestamp") return "instant";
  const base = baseType(type);
  if (base.endsWith("]")) return undefined;
  if (/^interval\b/i.test(base)) return "interval";
  return kind === "time" || /^time(_ns\b|(\(\d\))? with time zone)/i.test(base) ? "time" : undefined;
}
