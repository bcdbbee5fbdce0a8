import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { PendingItem } from "../../pool/queries.js";
import type { PageSetup } from "../log-page.js";
import type { PagedList } from "./source/paged-list.js";
import type { Source } from "./source/source.js";

/** What every view may use. */
export interface AppState {
  source: Source;
  setup: PageSetup;
  /** Always followed, for the count in the top bar. */
  inbox: PagedList<PendingItem>;
}

export const AppContext = createContext<AppState | undefined>(undefined);
export const useApp = () => useContext(AppContext) as AppState;
