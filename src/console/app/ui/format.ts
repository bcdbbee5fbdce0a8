// The console speaks English, so numbers and spans of time do too. Dates follow the reader's own habits.

const COUNT = new Intl.NumberFormat("en");
const CENTS = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const SMALL_AMOUNT = new Intl.NumberFormat("en", { style: "currency", currency: "USD", minimumFractionDigits: 4 });
const TINY_AMOUNT = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumSignificantDigits: 2 });
const RELATIVE = new Intl.RelativeTimeFormat("en");
const UNITS = [
  ["day", "d", 86_400_000],
  ["hour", "h", 3_600_000],
  ["minute", "min", 60_000],
  ["second", "s", 1000],
] as const;

const dateFormat = (options: Intl.DateTimeFormatOptions) => {
  const format = new Intl.DateTimeFormat(undefined, options);
  // An imported entry may have any number as its time.
  return (time: number) => (Math.abs(time) <= 8.64e15 ? format.format(time) : "");
};

export const clockTime = dateFormat({ timeStyle: "short" });
export const dayOf = dateFormat({ dateStyle: "full" });
export const shortTime = dateFormat({ month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
export const fullTime = dateFormat({ dateStyle: "medium", timeStyle: "medium" });

export const count = COUNT.format;
export const counted = (number: number, one: string, many = `${one}s`) =>
  `${count(number)} ${number === 1 ? one : many}`;

/** However small, an amount shows its first digits. */
export function dollars(amount: number): string {
  if (amount === 0 || amount >= 1) return CENTS.format(amount);
  return (amount >= 0.001 ? SMALL_AMOUNT : TINY_AMOUNT).format(amount);
}

export function duration(ms: number): string {
  const unit = UNITS.find(([, , size]) => ms >= size);
  return unit ? `${(ms / unit[2]).toFixed(1)} ${unit[1]}` : `${Math.max(0, ms)} ms`;
}

/** Such as "3 minutes ago" or "in 2 days". */
export function fromNow(time: number, now: number): string {
  const ms = time - now;
  const unit = UNITS.find(([, , size]) => Math.abs(ms) >= size);
  return !unit || (ms < 0 && ms > -10_000) ? "just now" : RELATIVE.format(Math.round(ms / unit[2]), unit[0]);
}
