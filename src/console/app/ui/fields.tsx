import { useContext, useState } from "preact/hooks";
import type { Json } from "../../../core/ports/index.js";
import { Button } from "./controls.js";
import { count } from "./format.js";
import { Folded, Highlight, Text } from "./text.js";

const DEEPEST = 5;
const FIRST_FIELDS = 30;
/** Characters that show nothing, or that reorder what is shown. */
const INVISIBLE = /[^\P{Cc}\t\n\r]|[\u200b\u202a-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;

interface Props {
  value: Json;
  /** What the value was changed from. */
  was?: Json;
  /** Folds nothing away, since someone will decide on it. */
  isWhole?: boolean;
  depth?: number;
}

/** JSON as names and values, without its punctuation. */
export function Fields({ value, was = value, isWhole, depth = 0 }: Props) {
  const [isOpen, setOpen] = useState(false);
  const isSearched = useContext(Highlight) !== undefined;
  if (!hasFields(value) || depth > DEEPEST) return <Scalar value={value} isWhole={isWhole} />;
  const now = new Map(Object.entries(value));
  const before = hasFields(was) ? new Map(Object.entries(was)) : new Map<string, Json>();
  const names = [...new Set([...now.keys(), ...before.keys()])];
  const shown = isWhole || isOpen || isSearched ? names : names.slice(0, FIRST_FIELDS);
  return (
    <dl class="fields">
      {shown.map((name) => {
        const [inner, old] = [now.get(name), before.get(name)];
        const isChanged = inner !== old && JSON.stringify(inner) !== JSON.stringify(old);
        return (
          <div key={name}>
            <dt>
              <Text>{Array.isArray(value) ? `${Number(name) + 1}.` : visible(name)}</Text>
            </dt>
            <dd>
              {inner !== undefined && <Fields value={inner} isWhole={isWhole} depth={depth + 1} />}
              {isChanged && (
                <span class="change">
                  {old === undefined ? "added" : `${inner === undefined ? "removed, " : ""}was `}
                  {old !== undefined && <Scalar value={old} />}
                </span>
              )}
            </dd>
          </div>
        );
      })}
      {shown.length < names.length && (
        <Button class="link" onClick={() => setOpen(true)}>
          Show all {count(names.length)}
        </Button>
      )}
    </dl>
  );
}

function Scalar({ value, isWhole }: Props) {
  const isText = typeof value === "string" && value !== "";
  const text = visible(isText ? value : JSON.stringify(value));
  const draw = (shown: string) => (
    <span class={isText ? (text.includes("\n") ? "value lines" : "value") : "value literal"} dir="auto">
      <Text>{shown}</Text>
    </span>
  );
  return isWhole ? (
    draw(text)
  ) : (
    <Folded text={text} lines={12}>
      {draw}
    </Folded>
  );
}

const hasFields = (value: Json): value is Json & object =>
  typeof value === "object" && value !== null && Object.keys(value).length > 0;

const visible = (text: string) =>
  text.replace(INVISIBLE, (found) => `⟨U+${found.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}⟩`);
