import { useEffect, useEffectEvent } from "react";
import { flushSync } from "react-dom";
import { useLocation, useNavigate } from "react-router";
import { place, useParameters } from "../store/places";

function moveAmongRows(by: number) {
  const links = [...document.querySelectorAll("main tbody tr, main .hit")].flatMap((row) => row.querySelector("a") ?? []);
  const at = links.findIndex((link) => link === document.activeElement);
  links[Math.max(0, at + by)]?.focus();
}

export function useShortcuts() {
  const [navigate, { pathname }, { account }] = [useNavigate(), useLocation(), useParameters()];
  const search = () => {
    if (account && pathname !== "/search") flushSync(() => void navigate(place("/search", { account })));
    document.querySelector<HTMLElement>("input[type=search]")?.focus();
  };
  const press = useEffectEvent((event: KeyboardEvent) => {
    const typing = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
    const shortcut = { "/": search, j: () => moveAmongRows(1), k: () => moveAmongRows(-1) }[event.key];
    if (!shortcut || typing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    shortcut();
  });
  useEffect(() => {
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
}
