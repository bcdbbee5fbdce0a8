import { signal } from "@preact/signals";
import { clockTime, fromNow, fullTime } from "./format.js";

const tick = signal(0);
setInterval(() => tick.value++, 1000);

/** A time as its distance from now, kept up to date. */
export function FromNow({ time }: { time: number }) {
  void tick.value;
  return <time title={fullTime(time)}>{fromNow(time, Date.now())}</time>;
}

export const Clock = ({ time }: { time: number }) => <time title={fullTime(time)}>{clockTime(time)}</time>;

/** When a call stops waiting, if it has a deadline. */
export const Expiry = ({ time, ...props }: { time?: number; class?: string }) =>
  time ? (
    <span {...props}>
      expires <FromNow time={time} />
    </span>
  ) : null;
