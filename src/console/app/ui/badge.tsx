import { Check, CircleAlert, LoaderCircle, Minus, Pause } from "lucide-preact";
import type { Standing, Tone } from "../model/tone.js";

const SIGNS = { good: Check, warn: Pause, bad: CircleAlert, active: LoaderCircle, neutral: Minus };

/** A tone as a shape as well as a colour. */
export function Sign({ tone }: { tone: Tone }) {
  const Icon = SIGNS[tone];
  return <Icon class={`sign ${tone}`} />;
}

export function Badge({ label, tone }: Standing) {
  return (
    <span class={`badge ${tone}`}>
      <Sign tone={tone} />
      <span class="one-line">{label}</span>
    </span>
  );
}
