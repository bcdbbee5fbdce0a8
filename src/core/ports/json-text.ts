/** A quote, an escape, or a run of characters long enough to be a number that `JSON.parse` rounds. */
const TOKENS = /\\.|"|[\d.eE+-]{16,}/g;

/** Replaces each integer that a number would not print as it came. A fraction or an exponent makes no claim to be exact. */
function replaceInexact(json: string, replace: (digits: string) => string): string {
  if (!/\d{16}/.test(json)) return json;
  let isInString = false;
  return json.replace(TOKENS, (token) => {
    if (token === '"') isInString = !isInString;
    const digits = token.replace(/\.0+$/, "");
    return !isInString && /^-?[1-9]\d{15,}$/.test(digits) && String(Number(digits)) !== digits
      ? replace(digits)
      : token;
  });
}

/** The first integer in valid JSON text that `JSON.parse` would round. */
export function inexactInteger(json: string): string | undefined {
  let first: string | undefined;
  replaceInexact(json, (digits) => (first ??= digits.slice(0, 100)));
  return first;
}

/** `JSON.parse`, except that an integer which it would round becomes a string of its digits. */
export function parseExactJson(json: string): unknown {
  const value = JSON.parse(json);
  const quoted = replaceInexact(json, (digits) => `"${digits}"`);
  return quoted === json ? value : JSON.parse(quoted);
}
