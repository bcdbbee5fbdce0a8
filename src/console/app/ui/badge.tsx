import { Check, CircleAlert, LoaderCircle, type LucideIcon, Minus, Pause } from "lucide-preact";
import type { Standing, Tone } from "../model/labels.js";

const SIGNS = { good: Check, warn: Pause, bad: CircleAlert, active: LoaderCircle, neutral: Minus };

/** A tone as a shape as well as a colour. */
export function Sign({ tone, icon: Icon = SIGNS[tone] }: { tone: Tone; icon?: LucideIcon }) {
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
