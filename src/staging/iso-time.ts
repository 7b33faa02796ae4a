const MICROS_PER_DAY = 86_400_000_000;
const INFINITE = 2 ** 31 - 1;

const pad = (value: number, width: number): string => String(value).padStart(width, "0");

function spellDate(days: number): string {
  if (Math.abs(days) === INFINITE) return days > 0 ? "infinity" : "-infinity";
  // The calendar repeats every 400 years, which brings any day within a Date's range.
  const cycles = Math.floor(days / 146_097);
  const date = new Date((days - cycles * 146_097) * 86_400_000);
  const year = date.getUTCFullYear() + cycles * 400;
  const rest = `-${pad(date.getUTCMonth() + 1, 2)}-${pad(date.getUTCDate(), 2)}`;
  return year > 0 ? pad(year, 4) + rest : `${pad(1 - year, 4)}${rest} (BC)`;
}

const CACHED_DAYS = 2 ** 16;
const cachedDays = new Int32Array(CACHED_DAYS);
const cachedDates = new Array<string | undefined>(CACHED_DAYS);
const cachedClocks = new Array<string | undefined>(86_400);

/** The date that lies `days` after 1970-01-01, spelled as `textOf` spells it. */
export function isoDate(days: number): string {
  const slot = days & (CACHED_DAYS - 1);
  const cached = cachedDates[slot];
  if (cached !== undefined && cachedDays[slot] === days) return cached;
  cachedDays[slot] = days;
  cachedDates[slot] = spellDate(days);
  return cachedDates[slot];
}

const twoDigits = Array.from({ length: 60 }, (_, value) => pad(value, 2));

function isoClock(micros: number): string {
  const seconds = Math.floor(micros / 1e6);
  cachedClocks[seconds] ??=
    `T${twoDigits[Math.floor(seconds / 3600)]}:${twoDigits[Math.floor(seconds / 60) % 60]}:${twoDigits[seconds % 60]}`;
  let fraction = micros - seconds * 1e6;
  if (fraction === 0) return cachedClocks[seconds];
  let digits = 6;
  for (; fraction % 10 === 0; digits--) fraction /= 10;
  return `${cachedClocks[seconds]}.${pad(fraction, digits)}`;
}

/** The time that lies `micros` after 1970, spelled as `textOf` spells it. `zone` is `Z` or empty. */
export function isoTimestamp(micros: number | bigint, zone: string): string {
  if (typeof micros === "number") {
    const days = Math.floor(micros / MICROS_PER_DAY);
    const rest = micros - days * MICROS_PER_DAY;
    // The division can round up to a whole day.
    return rest < 0
      ? isoDate(days - 1) + isoClock(rest + MICROS_PER_DAY) + zone
      : isoDate(days) + isoClock(rest) + zone;
  }
  if (micros >= 2n ** 63n - 1n || micros <= 1n - 2n ** 63n) return micros > 0n ? "infinity" : "-infinity";
  const day = BigInt(MICROS_PER_DAY);
  const rest = ((micros % day) + day) % day;
  return isoDate(Number((micros - rest) / day)) + isoClock(Number(rest)) + zone;
}
