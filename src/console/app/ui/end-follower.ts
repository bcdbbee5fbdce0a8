import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const AT_END_PX = 8;
const FAR_PX = 300;

/** Keeps a scrolling element at its end while it or its content changes size, until the reader leaves the end. */
export function useEndFollower(scroller: RefObject<HTMLElement | null>, isWanted: boolean) {
  const isFollowing = useRef(true);
  const [isFar, setFar] = useState(false);
  const release = () => {
    isFollowing.current = false;
  };
  const follow = () => {
    isFollowing.current = true;
    scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  };

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!isWanted || !element) return;
    let height = element.scrollHeight;
    let top = element.scrollTop;
    const look = () => {
      const { scrollHeight, scrollTop, clientHeight } = element;
      const distance = scrollHeight - scrollTop - clientHeight;
      // Rows that are measured move the position too, but only along with the height.
      if (distance < AT_END_PX && scrollTop >= top) isFollowing.current = true;
      else if (distance >= AT_END_PX && top - scrollTop > Math.abs(height - scrollHeight)) release();
      if (isFollowing.current) follow();
      [height, top] = [scrollHeight, element.scrollTop];
      setFar(!isFollowing.current && distance > FAR_PX);
    };
    const sizes = new ResizeObserver(look);
    for (const watched of [element, ...element.children]) sizes.observe(watched);
    const stopped = new AbortController();
    const options = { passive: true, signal: stopped.signal };
    element.addEventListener("scroll", look, options);
    element.addEventListener("wheel", ({ deltaY }) => deltaY < 0 && top > 0 && release(), options);
    // A row that is unfolded should stay where it was clicked.
    element.addEventListener(
      "click",
      ({ target }) => (target as Element).closest("[aria-expanded]") && release(),
      options,
    );
    return () => {
      sizes.disconnect();
      stopped.abort();
    };
  }, [isWanted]);

  return { isFar, follow, release };
}
