/** A row of links, one of which is the view that is shown. */
export function Tabs(props: {
  label: string;
  class: string;
  tabs: { name: string; href: string; isCurrent: boolean }[];
}) {
  return (
    <nav class={props.class} aria-label={props.label}>
      {props.tabs.map(({ name, href, isCurrent }) => (
        <a key={name} href={href} aria-current={isCurrent ? "true" : undefined}>
          {name}
        </a>
      ))}
    </nav>
  );
}
