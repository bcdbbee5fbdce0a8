/**
 * The first integer in valid JSON text that `JSON.parse` would round, as it does a 64-bit id. A number with a point or
 * an exponent makes no claim to be exact.
 */
export function inexactInteger(json: string): string | undefined {
  if (!/\d{16}/.test(json)) return undefined;
  let isInString = false;
  for (const [token] of json.matchAll(/\\.|"|[\d.eE+-]{16,}/g)) {
    if (token === '"') isInString = !isInString;
    if (isInString || !/^-?\d+$/.test(token) || Number.isSafeInteger(Number(token))) continue;
    if (Number(token).toLocaleString("en-US", { useGrouping: false }) !== token) return token.slice(0, 100);
  }
  return undefined;
}
