/** What an element can hold. A string is always text: the page never parses markup. */
export type Child = Node | string | false | undefined;

/** Makes an element. */
export function el<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, className: string, ...children: Child[]) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children) if (child) element.append(child);
  return element;
}

/** Makes a button. */
export function button(className: string, onClick: () => void, ...children: Child[]): HTMLButtonElement {
  const element = el("button", className, ...children);
  element.addEventListener("click", onClick);
  return element;
}

/** Makes a titled part of the page. */
export function pane(name: string, ...children: Child[]): HTMLElement {
  const section = el("section", `pane ${name.toLowerCase()}`, el("h2", "", name), ...children);
  section.ariaLabel = name;
  return section;
}
