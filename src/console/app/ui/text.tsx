import { type ComponentChildren, createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import { Button } from "./controls.js";
import { count } from "./format.js";

/** What is being searched for. Text that holds it is marked, and is never left folded. */
export const Highlight = createContext<RegExp | undefined>(undefined);

const MOST_MARKS = 500;

/** Text, with what is searched for marked. */
export function Text({ children: text }: { children: string }) {
  const pattern = useContext(Highlight);
  if (!pattern) return <>{text}</>;
  const parts = text.split(pattern);
  const rest = parts.splice(2 * MOST_MARKS).join("");
  return (
    <>
      {parts.map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : part))}
      {rest}
    </>
  );
}

/** Shows the start of a long text, and the rest on request. */
export function Folded(props: { text: string; lines: number; children: (text: string) => ComponentChildren }) {
  const { text, lines, children: draw } = props;
  const [isOpen, setOpen] = useState(false);
  const isFound = useContext(Highlight)?.test(text);
  const start = text
    .slice(0, lines * 100)
    .split("\n", lines)
    .join("\n");
  if (isFound || text.length - start.length < 200) return <>{draw(text)}</>;
  return (
    <>
      {draw(isOpen ? text : `${start.toWellFormed()}…`)}
      <Button class="link" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        {isOpen ? "Show less" : `Show all ${count(text.length)} characters`}
      </Button>
    </>
  );
}
