import { computed, effect, signal } from "@preact/signals";
import { mediaSignal } from "./ui/media.js";

const KEY = "belay-theme";
const systemIsDark = mediaSignal("(prefers-color-scheme: dark)");
const chosen = signal(withStorage((storage) => storage.getItem(KEY)));

export const isDark = computed(() => (chosen.value ? chosen.value === "dark" : systemIsDark.value));

effect(() => {
  document.documentElement.style.colorScheme = isDark.value ? "dark" : "light";
});

/** A choice that matches the system's is forgotten, so that the page follows the system again. */
export function toggleTheme(): void {
  const theme = isDark.value !== systemIsDark.value ? "" : isDark.value ? "light" : "dark";
  chosen.value = theme;
  withStorage((storage) => storage.setItem(KEY, theme));
}

/** A browser that blocks site data throws at the very mention of `localStorage`. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}
