import { typeInfo } from "../../../types/logical.ts";
import type { NativeType } from "./model.ts";

/** The type itself, or for a domain the built-in one under it. */
function baseType({ type, needs, item }: NativeType): string {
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

const FIELDS: Record<string, (interval: string) => string> = {
  year: (interval) => `${interval} = to_years(year(${interval}))`,
  month: (interval) => `day(${interval}) = 0 and hour(${interval}) = 0 and ${FIELDS.hour!(interval)}`,
  day: (interval) => `hour(${interval}) = 0 and ${FIELDS.hour!(interval)}`,
  hour: (interval) => `minute(${interval}) = 0 and microsecond(${interval}) = 0`,
  minute: (interval) => `microsecond(${interval}) = 0`,
};

/** SQL for whether Postgres keeps all of an interval or a time with a zone, given as text, in a type such as `interval(0)`. */
export function keepsDetail(text: string, type: NativeType): string {
  const base = baseType(type);
  const digits = /\((\d)\)/.exec(base)?.[1] ?? 6;
  const field = FIELDS[/\w*$/.exec(base)![0]]?.(`try_cast(${text} as INTERVAL)`) ?? "true";
  return `(not regexp_matches(${text}, '(:\\d\\d\\.\\d{${digits}}0*[1-9])|(?i:\\.\\d{${digits}}0*[1-9]\\d* *s)') and ${field})`;
}
