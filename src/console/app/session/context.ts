import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Place } from "../model/place.js";
import type { SessionModel } from "../model/session-model.js";
import { type Route, route } from "../route.js";
import type { SessionFeed } from "../source/session-feed.js";
import type { Action } from "../source/source.js";
import { hasTwoPanes } from "../ui/media.js";

/** What the panes of a session share. It is a new object after every change, since the model is not. */
export interface SessionState {
  feed: SessionFeed;
  model: SessionModel;
  place: Place;
  isLive: boolean;
  /** Whether an open run is sure to be going on. If not, it may have been cut off. */
  isDriven: boolean;
  /** Sends an action, and resolves when the session has been read again. */
  act(action: Action): Promise<void>;
}

export const SessionContext = createContext<SessionState | undefined>(undefined);
export const useSession = () => useContext(SessionContext) as SessionState;

/** The view as it is, but for some changes. */
export const changed = (change: Partial<Route>): Route => ({ ...route.value, ...change });

/** The view that shows an entry or a call in the conversation. Beside a second pane, that pane stays. */
export const routeTo = (at: string | undefined, lane = route.value.lane): Route =>
  changed({ at, lane, tab: isSplit() ? route.value.tab : undefined });

export const routeToLane = (lane: string): Route => routeTo(undefined, lane);

/** Whether the conversation has a second pane beside it. */
export const isSplit = () => hasTwoPanes.value && route.value.view !== "inbox";
