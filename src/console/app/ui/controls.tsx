import type { LucideIcon } from "lucide-preact";
import type { ComponentChild, ComponentProps } from "preact";
import { hrefOf, type Route } from "../route.js";

/** A button that submits no form, unless its `type` says so. */
export const Button = (props: ComponentProps<"button">) => <button type="button" class="button" {...props} />;

type IconProps = { icon: LucideIcon; label: string };

export const IconButton = ({ icon: Icon, label, ...props }: IconProps & ComponentProps<"button">) => (
  <Button class="icon" aria-label={label} {...props}>
    <Icon />
  </Button>
);

export const IconLink = ({ icon: Icon, label, to }: IconProps & { to: Route }) => (
  <a class="icon" href={hrefOf(to)} aria-label={label}>
    <Icon />
  </a>
);

type RowProps = { to: Route; isCurrent?: boolean } & Pick<
  ComponentProps<"a">,
  "class" | "style" | "title" | "children"
>;

/** What Enter opens in a row of a list. The row takes the focus in its place. */
export const RowLink = ({ to, isCurrent, ...props }: RowProps) => (
  <a href={hrefOf(to)} aria-current={isCurrent ? "true" : undefined} tabIndex={-1} data-opens {...props} />
);

/** A line of text, in any script. */
export const TextInput = ({ onText, ...props }: { onText(text: string): void } & ComponentProps<"input">) => (
  <input dir="auto" onInput={({ currentTarget }) => onText(currentTarget.value)} {...props} />
);

/** Names and their values, a pair to a line. */
export const Figures = ({ of }: { of: Record<string, ComponentChild> }) => (
  <dl class="figures">
    {Object.entries(of).map(([name, value]) => (
      <div key={name}>
        <dt>{name}</dt>
        <dd>{value}</dd>
      </div>
    ))}
  </dl>
);
