/** A Markdown file in its two parts. */
export interface Parts {
  /** The YAML between the `---` lines, if there is any. */
  frontmatter?: string;
  body: string;
}

const FENCE = /^---[ \t]*$/m;
const CLOSING_FENCE = /^(?:---|\.\.\.)[ \t]*$/m;
const KEY = /^["']?([\w-]+)["']?[ \t]*:(?!\/\/)/;
const STARTS_WITH_FIELD = new RegExp(`${KEY.source}|^\\{`);
const YAML_SYNTAX = /^(?:["'|>&]|!!)/;
/** YAML parses too slowly, in its worst case, to be given a whole file. */
const MAX_YAML_CHARACTERS = 64 * 1024;

/**
 * Parts a file whose lines end in LF. With `afterTitle`, headings and comments may come before the frontmatter.
 * Throws if frontmatter is opened and never closed.
 */
export function splitFrontmatter(text: string, { afterTitle = false } = {}): Parts {
  const opening = FENCE.exec(text);
  if (!opening) return { body: text.trim() };
  const before = text.slice(0, opening.index).trim();
  const rest = text.slice(opening.index + opening[0].length);
  const closing = CLOSING_FENCE.exec(rest);
  const frontmatter = rest.slice(0, closing?.index);
  const first = frontmatter.split("\n").find(isContent)?.trim();
  // `---` is also Markdown's horizontal rule.
  const holdsFields = first === undefined ? closing && !frontmatter.includes("#") : STARTS_WITH_FIELD.test(first);
  if (!holdsFields || (before && !(afterTitle && isTitle(before)))) return { body: text.trim() };
  if (!closing) throw new Error("Its frontmatter is never closed. End it with a line of three dashes (---).");
  const after = rest.slice(closing.index + closing[0].length).trim();
  return { frontmatter, body: before ? `${before}\n\n${after}`.trim() : after };
}

/**
 * The text of some top-level fields, by their lower-case keys; a field that is absent is empty. Much published
 * frontmatter is not valid YAML, so each field is read alone, and a fault in one that is not asked for does no harm.
 */
export async function readFields<Key extends string>(
  frontmatter: string,
  keys: readonly Key[],
): Promise<Record<Key, string>> {
  const sources = fieldSources(frontmatter);
  const isFlowMap = frontmatter.trimStart().startsWith("{");
  const fields = {} as Record<Key, string>;
  for (const key of keys) {
    const text = isFlowMap ? await yamlText(frontmatter, key) : await fieldText(frontmatter, key, sources.get(key));
    if (text === undefined) {
      throw new Error(`Its "${key}" is not text, or depends on invalid YAML. Write it as "${key}: some text".`);
    }
    fields[key] = text.trim();
  }
  return fields;
}

/** Most values are plain or simply quoted, and loading the YAML library for them would slow every start. */
async function fieldText(frontmatter: string, key: string, source = ""): Promise<string | undefined> {
  const value = source.trim();
  if (/^\*[\w-]+$/.test(value)) return yamlText(frontmatter, key);
  if (/^(?:"[^"\\\n]*"|'[^'\n]*')$/.test(value)) return value.slice(1, -1);
  return (YAML_SYNTAX.test(value) ? await yamlText(`${key}: ${source}`, key) : undefined) ?? plainText(source);
}

function isContent(line: string): boolean {
  return /^\s*[^\s#]/.test(line);
}

function isTitle(text: string): boolean {
  const lines = text.split("\n");
  return lines.every((line) => !isContent(line) || line.startsWith("<!--")) || /^<!--.*-->$/s.test(text);
}

/** What follows each top-level key, up to the next. Of two fields with one key, the last counts. */
function fieldSources(frontmatter: string): Map<string, string> {
  const lines = frontmatter.split("\n");
  const margin = lines.find(isContent)?.search(/\S/) ?? 0;
  const sources = new Map<string, string>();
  let key = "";
  for (const indented of lines) {
    const line = indented.slice(Math.min(margin, indented.search(/\S|$/)));
    const field = KEY.exec(line);
    if (field?.[1]) {
      key = field[1].toLowerCase().replaceAll("_", "-");
      sources.set(key, line.slice(field[0].length));
    } else if (!line.startsWith("#")) {
      sources.set(key, `${sources.get(key) ?? ""}\n${line}`);
    }
  }
  return sources;
}

/** Unquoted text, folded as YAML folds it, except that `: ` and a `#` before a word (`issue #12`) are part of it. */
function plainText(source: string): string {
  const lines = source.split("\n").map((line) => line.replace(/(?:^|\s)#(?:\s.*)?$/s, "").trim());
  const text = lines.join("\n").trim();
  if (/^(?:~|null|Null|NULL)$/.test(text)) return "";
  // A value that was meant as a block, but is not indented as one.
  const unmarked = text.replace(/^[|>][+-]?\n/, "");
  return unmarked.replace(/\n+/g, (breaks) => breaks.slice(1) || " ");
}

/** One field of a YAML mapping, if it is valid and text. Aliases are followed one step and never expanded. */
async function yamlText(source: string, key: string): Promise<string | undefined> {
  if (source.length > MAX_YAML_CHARACTERS) throw new Error(`Its "${key}" needs over 64 KiB of YAML. Shorten it.`);
  const { parseDocument, isAlias, isScalar } = await import("yaml");
  const document = parseDocument(source, { schema: "failsafe", uniqueKeys: false, prettyErrors: false });
  if (document.errors.length > 0) return undefined;
  const node = document.get(key, true);
  if (node === undefined) return "";
  const value = isAlias(node) ? node.resolve(document) : node;
  return isScalar(value) ? String(value.value ?? "") : undefined;
}
