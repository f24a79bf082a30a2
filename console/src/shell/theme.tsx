import { SunMoon } from "lucide-react";

const key = "docket.theme";

/** Without a choice, the page follows the system. */
export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(key) ?? "";
}

function switchTheme() {
  if (localStorage.getItem(key)) localStorage.removeItem(key);
  else localStorage.setItem(key, matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
  applyTheme();
}

export function ThemeButton() {
  return (
    <button className="icon" aria-label="Switch between light and dark" title="Switch between light and dark" onClick={switchTheme}>
      <SunMoon />
    </button>
  );
}
