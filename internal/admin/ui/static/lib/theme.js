// Light or dark: the system's choice, until the user makes another.

const key = "weft.theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(key) ?? "";
}

/** Changing back to the system's theme follows the system again. */
export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if ((localStorage.getItem(key) ?? system) === system) localStorage.setItem(key, system === "dark" ? "light" : "dark");
  else localStorage.removeItem(key);
  applyTheme();
}
