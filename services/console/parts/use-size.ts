import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

export function useSize<Of extends Element>(): [RefObject<Of | null>, { width: number; height: number }] {
  const element = useRef<Of>(null);
  const [size, setSize] = useState({ width: 600, height: 400 });
  useLayoutEffect(() => {
    const measured = element.current as Of;
    const measure = (): void => setSize({ width: measured.clientWidth, height: measured.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(measured);
    measure();
    return () => observer.disconnect();
  }, []);
  return [element, size];
}

/** The height from an element's top to the window's bottom, with the page scrolled to its start. */
export function useRoomBelow(element: RefObject<Element | null>): number {
  const [room, setRoom] = useState(innerHeight);
  useLayoutEffect(() => {
    const measure = (): void =>
      setRoom(Math.floor(innerHeight - scrollY - (element.current?.getBoundingClientRect().top ?? 0)));
    // Whatever appears above the element changes the size of the page, or of the bar at its top.
    const observer = new ResizeObserver(() => requestAnimationFrame(measure));
    for (const each of document.querySelectorAll(".top, main")) observer.observe(each);
    addEventListener("resize", measure);
    measure();
    return () => {
      observer.disconnect();
      removeEventListener("resize", measure);
    };
  }, []);
  return room;
}
