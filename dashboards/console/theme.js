// Light or dark: the system's, unless the user has chosen the other.

const THEME_KEY = "saltern.theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (systemDark.matches ? "dark" : "light");

function apply() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? systemTheme();
  dispatchEvent(new Event("themechange"));
}

export function followTheme() {
  systemDark.addEventListener("change", apply);
  apply();
}

export function switchTheme() {
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  if (other === systemTheme()) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, other);
  apply();
}

/** The value of one of the stylesheet's variables, for a canvas. @param {string} name */
export const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

/** The variable that holds one of the colours for data. @param {number} index */
export const colorName = (index) => `--data-${index % 8}`;
