import { CircleAlert, CloudOff, LoaderCircle, Lock, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";

// What a pane shows when it has no data to show.

export function Empty(props: { icon: LucideIcon; title: string; children?: ComponentChildren }) {
  const { icon: Icon, title, children } = props;
  return (
    <div class="stack empty">
      <Icon />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Loading({ what, fraction }: { what: string; fraction?: number }) {
  return (
    <div class="stack empty loading" role="status">
      <LoaderCircle class="sign active" />
      <p>{`Loading ${what}…${fraction ? ` ${Math.round(fraction * 100)}%` : ""}`}</p>
    </div>
  );
}

const isRefusal = ({ code }: { code?: string }) => code === "forbidden" || code === "unauthenticated";

export function Failure({ title, error }: { title: string; error: Error & { code?: string } }) {
  const icon = isRefusal(error) ? Lock : error.code === "offline" ? CloudOff : CircleAlert;
  return (
    <Empty icon={icon} title={isRefusal(error) ? "You do not have access" : title}>
      <p role="alert">{error.message}</p>
    </Empty>
  );
}

/** Says that what is shown could not be refreshed. Being offline has its own notice, above every view. */
export function Stale({ error }: { error?: Error & { code?: string } }) {
  if (!error || error.code === "offline") return null;
  return (
    <p class="notice bad" role="alert">
      This may be out of date. {error.message}
    </p>
  );
}

/** Why something that a person did has failed, if it has. */
export const Problem = ({ children }: { children?: string }) =>
  children ? (
    <p class="problem" role="alert">
      {children}
    </p>
  ) : null;
