import MarkdownIt, { type Token } from "markdown-it";
import { type ComponentChild, h } from "preact";
import { useMemo } from "preact/hooks";
import { Text } from "./text.js";

const parser = MarkdownIt({ linkify: true, breaks: true });
// A bare name such as notes.md is more often a file than a site.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

/** The elements that take their direction from their own text. */
const BLOCKS = /^(p|h\d|ul|ol|blockquote|td|th)$/;

/** Markdown as elements made from its tokens. No HTML is parsed, and an image is a link that is not followed. */
export function Markdown({ text }: { text: string }) {
  const nodes = useMemo(() => nodesOf(parser.parse(text, {})), [text]);
  return <div class="markdown">{nodes}</div>;
}

function nodesOf(tokens: Token[]): ComponentChild[] {
  const open: { token: Token; siblings: ComponentChild[] }[] = [];
  let nodes: ComponentChild[] = [];
  for (const token of tokens) {
    if (token.hidden) continue;
    if (token.nesting === 0) nodes.push(leafOf(token));
    else if (token.nesting === 1) {
      open.push({ token, siblings: nodes });
      nodes = [];
    } else {
      const { token: opening, siblings } = open.pop() ?? { token, siblings: [] };
      siblings.push(elementOf(opening, nodes));
      nodes = siblings;
    }
  }
  return nodes;
}

function elementOf(token: Token, children: ComponentChild[]): ComponentChild {
  const { tag } = token;
  if (tag === "a") return <Link href={String(token.attrGet("href"))}>{children}</Link>;
  const dir = BLOCKS.test(tag) ? "auto" : undefined;
  // The parser gives only two attributes: where a list starts, and how a cell is aligned.
  const element = h(tag, { dir, ...Object.fromEntries(token.attrs ?? []) }, children);
  return tag === "table" ? <div class="scrolls">{element}</div> : element;
}

function leafOf(token: Token): ComponentChild {
  const text = <Text>{token.content}</Text>;
  switch (token.type) {
    case "inline":
      return nodesOf(token.children ?? []);
    case "softbreak":
    case "hardbreak":
    case "hr":
      return h(token.tag, {});
    case "code_inline":
      return <code>{text}</code>;
    case "fence":
    case "code_block":
      return <pre>{text}</pre>;
    case "image":
      return <Link href={String(token.attrGet("src"))}>Image: {token.content ? text : "open it"}</Link>;
    default:
      return text;
  }
}

/** A link to the web or to an address. Any other target, the console's own routes included, is only text. */
export function Link({ href, children }: { href: string; children: ComponentChild }) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return <>{children}</>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
