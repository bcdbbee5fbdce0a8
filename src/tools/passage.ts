/** Characters that a model reads, or types, as plain ones. Each has the length of its plain one. */
const LOOKALIKES: [RegExp, string][] = [
  [/[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g, " "],
  [/[\u2018-\u201B]/g, "'"],
  [/[\u201C-\u201F]/g, '"'],
  [/[\u2010-\u2015\u2212]/g, "-"],
];
/** How much of two texts is shown from where they differ. */
const SHOWN = 24;

function plain(text: string): string {
  return LOOKALIKES.reduce((result, [pattern, character]) => result.replace(pattern, character), text);
}

/**
 * Where the one `passage` of a text starts or, with `all`, each of them. Without an exact match, lookalike spaces, quotes
 * and dashes count as equal.
 */
export function findPassage(text: string, passage: string, path: string, all: boolean): number[] {
  const [within, wanted] = text.includes(passage) ? [text, passage] : [plain(text), plain(passage)];
  const at = within.indexOf(wanted);
  if (at < 0) throw new Error(`oldText is not in ${path}. ${nearestMiss(within, wanted)}`);
  if (all) {
    const places = [];
    for (let next = at; next >= 0; next = within.indexOf(wanted, next + wanted.length)) places.push(next);
    return places;
  }
  const again = within.indexOf(wanted, at + 1);
  if (again >= 0) {
    const lines = `lines ${lineAt(text, at)} and ${lineAt(text, again)}`;
    throw new Error(
      `oldText is in ${path} more than once (${lines}). Include more of the text around it, or set replaceAll.`,
    );
  }
  return [at];
}

/** `replacement`, but with the file's own characters, `found`, at each end as far as it leaves `passage` unchanged. */
export function keepUnchanged(found: string, passage: string, replacement: string): string {
  const most = Math.min(passage.length, replacement.length);
  let start = 0;
  while (start < most && passage[start] === replacement[start]) start++;
  let end = 0;
  while (end < most - start && passage.at(-1 - end) === replacement.at(-1 - end)) end++;
  return found.slice(0, start) + replacement.slice(start, replacement.length - end) + found.slice(found.length - end);
}

/** Says where the longest start of a passage that is in the text stops matching, with what cannot be seen spelt out. */
function nearestMiss(text: string, passage: string): string {
  let length = 0;
  for (let step = 2 ** Math.floor(Math.log2(passage.length)); step >= 1; step /= 2) {
    if (text.includes(passage.slice(0, length + step))) length += step;
  }
  if (length < Math.min(4, passage.length / 2)) return "Read the file again, and copy the passage exactly.";
  const at = text.indexOf(passage.slice(0, length)) + length;
  const [has, wants] = [text.slice(at, at + SHOWN), passage.slice(length, length + SHOWN)].map(spell);
  return `Its start matches up to line ${lineAt(text, at)}, where the file goes on with ${has} and oldText with ${wants}.`;
}

/** Text in quotes, with the code point of each character that is not plain ASCII. */
export function spell(text: string): string {
  const name = (character: string) => (character.codePointAt(0) as number).toString(16).toUpperCase().padStart(4, "0");
  return JSON.stringify(text).replace(/[^ -~]/gu, (character) => `<U+${name(character)}>`);
}

/** The number of the line that holds a position, from 1. */
export function lineAt(text: string, position: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at >= 0 && at < position; at = text.indexOf("\n", at + 1)) line++;
  return line;
}
