import { button, el } from "./element.js";
import { count } from "./format.js";

/** How many rows are drawn on each side of the current one. */
const REACH = 60;

/** A list of any length that draws only the rows near the current one. It is one stop for Tab; arrows move in it. */
export class List<Item> {
  readonly element = el("div", "list");
  items: readonly Item[] = [];
  index = 0;
  #first = 0;
  #rows: HTMLElement[] = [];

  constructor(
    private readonly draw: (item: Item) => HTMLElement,
    private readonly choose?: (item: Item) => void,
    private readonly whenEmpty = "Nothing yet.",
  ) {
    this.element.addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** Shows other items, with the one at `index` current. */
  show(items: readonly Item[], index: number): void {
    this.items = items;
    this.#rows = [];
    if (items.length === 0) this.element.replaceChildren(el("p", "empty", this.whenEmpty));
    else this.moveTo(index, "center");
  }

  moveTo(wanted: number, block: ScrollLogicalPosition = "nearest"): HTMLElement | undefined {
    if (this.items.length === 0) return undefined;
    this.#mark(false);
    this.index = Math.max(0, Math.min(wanted, this.items.length - 1));
    if (!this.#rows[this.index - this.#first]) this.#drawAround();
    const row = this.#mark(true);
    // What matters in a tall row is its start.
    row?.scrollIntoView({ block: row.offsetHeight > this.element.clientHeight ? "start" : block });
    return row;
  }

  #mark(current: boolean): HTMLElement | undefined {
    const row = this.#rows[this.index - this.#first];
    if (row) Object.assign(row, { tabIndex: current ? 0 : -1, ariaCurrent: current ? "true" : null });
    return row;
  }

  #drawAround(): void {
    const first = Math.max(0, this.index - REACH);
    const end = Math.min(this.items.length, this.index + REACH + 1);
    this.#first = first;
    this.#rows = this.items.slice(first, end).map((item, offset) => {
      const row = Object.assign(this.draw(item), { tabIndex: -1, role: "listitem" });
      row.addEventListener("click", ({ target }) => {
        if ((target as Element).closest("button")) return;
        this.#mark(false);
        this.index = first + offset;
        this.#mark(true);
        this.choose?.(item);
      });
      return row;
    });
    const more = (left: number, word: string, index: number) =>
      left > 0 ? [button("more", () => this.#focus(index, "center"), `${count(left)} ${word}`)] : [];
    const rows = Object.assign(el("div", "", ...this.#rows), { role: "list" });
    this.element.replaceChildren(
      ...more(first, "earlier", first - 1),
      rows,
      ...more(this.items.length - end, "later", end),
    );
  }

  #focus(index: number, block?: ScrollLogicalPosition): void {
    this.moveTo(index, block)?.focus({ preventScroll: true });
  }

  #onKey(event: KeyboardEvent): void {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { index } = this;
    const moves: Record<string, number> = { ArrowDown: index + 1, j: index + 1, ArrowUp: index - 1, k: index - 1 };
    const target = { ...moves, Home: 0, End: this.items.length - 1 }[event.key];
    const item = this.items[index];
    if (target !== undefined) this.#focus(target);
    else if (event.key === "Enter" && item && this.#rows.includes(event.target as HTMLElement)) this.choose?.(item);
    else return;
    event.preventDefault();
  }
}
