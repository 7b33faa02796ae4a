// Written by hand because the first Intl formatter costs more than a short run does.

/** At most three digits and a prefix: `950`, `12.3k`, `4.5M`. */
export function formatShort(value: number): string {
  let scaled = value;
  let step = 0;
  for (; scaled >= 999.5 && step < 4; step++) scaled /= 1000;
  const decimals = scaled < (step > 0 ? 99.95 : 9.95) && !Number.isInteger(scaled) ? 1 : 0;
  return scaled.toFixed(decimals) + ["", "k", "M", "G", "T"][step];
}

const twoDigits = (value: number): string => String(value).padStart(2, "0");

/** `12ms`, `3.4s`, `2m05s`, `1h20m`, `3d04h` */
export function formatDuration(ms: number): string {
  if (ms < 999.5) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours === 0) return `${minutes}m${twoDigits(seconds % 60)}s`;
  return hours < 24 ? `${hours}h${twoDigits(minutes % 60)}m` : `${Math.floor(hours / 24)}d${twoDigits(hours % 24)}h`;
}

/** As `formatDuration`, in whole seconds, for an estimate or a countdown. */
export function formatWait(ms: number): string {
  const seconds = Math.max(0, Math.ceil(Math.round(ms) / 1000));
  return seconds < 60 ? `${seconds}s` : formatDuration(seconds * 1000);
}

/** `14:05:09`, in local time. */
export function formatClock(at: number): string {
  const date = new Date(at);
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map(twoDigits).join(":");
}

/** `2025-03-01 14:05:09`, in local time. */
export function formatMoment(at: number): string {
  const date = new Date(at);
  return `${date.getFullYear()}-${twoDigits(date.getMonth() + 1)}-${twoDigits(date.getDate())} ${formatClock(at)}`;
}
