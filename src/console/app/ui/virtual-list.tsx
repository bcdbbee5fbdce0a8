import {
  defaultRangeExtractor,
  elementScroll,
  observeElementOffset,
  observeElementRect,
  Virtualizer,
  type VirtualizerOptions,
} from "@tanstack/virtual-core";
import { ArrowDown } from "lucide-preact";
import type { ComponentChild } from "preact";
import { useCallback, useEffect, useLayoutEffect, useReducer, useRef, useState } from "preact/hooks";
import { isTyping } from "../shortcuts.js";
import { IconButton } from "./controls.js";
import { useEndFollower } from "./end-follower.js";

interface Props<Item> {
  label: string;
  items: readonly Item[];
  keyOf(item: Item): string;
  /** The usual height of a row. Each is measured when it is drawn. */
  rowHeight: number;
  children(item: Item, index: number): ComponentChild;
  /** A row to bring into view, each time that this is a new object. */
  target?: { index: number };
  /** Starts at the end, and stays there as the list grows until the reader scrolls away. */
  followsEnd?: boolean;
  onSeen?(lastIndex: number): void;
}

/** A list of any length, of which only the rows in view are drawn. The keyboard moves through all of them. */
export function VirtualList<Item>(props: Props<Item>) {
  const { label, items, keyOf, rowHeight, children: draw, target, followsEnd = false, onSeen } = props;
  const scroller = useRef<HTMLUListElement>(null);
  const [cursor, setCursor] = useState<{ index: number }>();
  const end = useEndFollower(scroller, followsEnd);
  const virtualizer = useVirtualizer({
    count: items.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowHeight,
    getItemKey: useCallback((index: number) => keyOf(items[index] as Item), [items]),
    overscan: 6,
    // The row that has the focus stays drawn, or the focus would be lost.
    rangeExtractor: useCallback<typeof defaultRangeExtractor>(
      (range) => {
        const kept = cursor && cursor.index < range.count ? [cursor.index] : [];
        return [...new Set([...defaultRangeExtractor(range), ...kept])].sort((a, b) => a - b);
      },
      [cursor],
    ),
  });
  const rowAt = (index: number) => scroller.current?.querySelector<HTMLElement>(`[data-index="${index}"]`);

  useLayoutEffect(() => {
    if (!target || target.index < 0) return;
    end.release();
    // In a long row, the text that was searched for may be far from its top.
    const onSettled = () => rowAt(target.index)?.querySelector("mark")?.scrollIntoView({ block: "nearest" });
    virtualizer.scrollToIndex(target.index, { align: "center", onSettled });
  }, [target]);

  useLayoutEffect(() => {
    if (!cursor) return;
    end.release();
    virtualizer.scrollToIndex(cursor.index);
    rowAt(cursor.index)?.focus({ preventScroll: true });
  }, [cursor]);

  const lastSeen = virtualizer.getVirtualItems() && virtualizer.range?.endIndex;
  useEffect(() => onSeen?.(lastSeen ?? 0), [lastSeen, items, onSeen]);

  function onKeyDown(event: KeyboardEvent) {
    if (isTyping(event) || event.ctrlKey || event.metaKey || event.altKey) return;
    const row = (event.target as Element).closest<HTMLElement>("[data-index]");
    if (event.key === "Enter" && row === event.target) return row?.querySelector<HTMLElement>("[data-opens]")?.click();
    const first = target?.index ?? virtualizer.range?.startIndex ?? 0;
    const [previous, next] = row ? [Number(row.dataset.index) - 1, Number(row.dataset.index) + 1] : [first, first];
    const index = { ArrowUp: previous, k: previous, ArrowDown: next, j: next, Home: 0, End: items.length }[event.key];
    if (index === undefined) return;
    event.preventDefault();
    setCursor({ index: Math.max(0, Math.min(index, items.length - 1)) });
  }

  return (
    <div class="list-frame">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the list takes the keys that move through it. */}
      <ul class="list" ref={scroller} tabIndex={0} aria-label={label} onKeyDown={onKeyDown}>
        <div style={{ height: `${virtualizer.getTotalSize()}px` }}>
          {virtualizer.getVirtualItems().map(({ key, index, start }) => (
            <li
              key={key}
              ref={virtualizer.measureElement}
              data-index={index}
              tabIndex={-1}
              aria-posinset={index + 1}
              aria-setsize={items.length}
              style={{ top: `${start}px` }}
            >
              {draw(items[index] as Item, index)}
            </li>
          ))}
        </div>
      </ul>
      {followsEnd && end.isFar && (
        <IconButton
          icon={ArrowDown}
          label={`Go to the end of the ${label.toLowerCase()}`}
          class="to-end"
          onClick={end.follow}
        />
      )}
    </div>
  );
}

type Options = VirtualizerOptions<HTMLUListElement, HTMLLIElement>;

function useVirtualizer(given: Omit<Options, "observeElementRect" | "observeElementOffset" | "scrollToFn">) {
  const [, redraw] = useReducer((version: number, _: unknown) => version + 1, 0);
  const options = { observeElementRect, observeElementOffset, scrollToFn: elementScroll, onChange: redraw, ...given };
  const [virtualizer] = useState(() => new Virtualizer(options));
  virtualizer.setOptions(options);
  useLayoutEffect(() => virtualizer._didMount(), []);
  useLayoutEffect(() => virtualizer._willUpdate());
  return virtualizer;
}
