import type { ComponentChild } from "preact";
import type { PagedList } from "../source/paged-list.js";
import { Failure, Loading, Stale } from "../ui/states.js";
import { VirtualList } from "../ui/virtual-list.js";

interface Props<Item> {
  list: PagedList<Item>;
  label: string;
  rowHeight: number;
  /** Shown above the rows, or else `empty` in their place. */
  head?: ComponentChild;
  empty: ComponentChild;
  children(item: Item): ComponentChild;
}

/** The rows of a list that is read a page at a time, or why there are none. */
export function PagedRows<Item>({ list, head, empty, ...rows }: Props<Item>) {
  const [page, error, what] = [list.page.value, list.error.value, rows.label.toLowerCase()];
  if (!page && error) return <Failure title={`The ${what} could not be loaded`} error={error} />;
  if (!page) return <Loading what={`the ${what}`} />;
  return (
    <>
      <Stale error={error} />
      {page.items.length > 0 ? head : empty}
      {page.items.length > 0 && <VirtualList items={page.items} keyOf={list.keyOf} onSeen={list.seen} {...rows} />}
    </>
  );
}
