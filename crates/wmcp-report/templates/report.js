// Filters, keys and the theme of the HTML report. The report reads whole without this.

const filters = /** @type {HTMLFormElement} */ (document.getElementById("filters"));
const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const group = /** @type {HTMLSelectElement} */ (document.getElementById("group"));
const items = [.../** @type {NodeListOf<HTMLDetailsElement>} */ (document.querySelectorAll(".item"))];

function filter() {
  const labels = [...filters.querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value);
  const words = search.value.toLowerCase().split(/\s+/);
  for (const item of items) {
    const isChosen = labels.includes(item.dataset.label ?? "") && ["", item.dataset.group].includes(group.value);
    const text = item.textContent.toLowerCase();
    item.hidden = !isChosen || !words.every((word) => text.includes(word));
  }
  document.getElementById("none")?.toggleAttribute(
    "hidden",
    items.some((item) => !item.hidden),
  );
}

/** @param {string} hash */
function reveal(hash) {
  const item = items.find((one) => `#${one.id}` === hash);
  if (!item) return;
  Object.assign(item, { hidden: false, open: true });
  item.querySelector("summary")?.focus();
}

/** @param {number} step */
function move(step) {
  const shown = items.filter((item) => !item.hidden);
  const now = shown.findIndex((item) => item.contains(document.activeElement));
  shown[Math.max(0, now + step)]?.querySelector("summary")?.focus();
}

/** @param {Element} button */
async function copy(button) {
  const command = /** @type {Element} */ (button.previousElementSibling);
  getSelection()?.selectAllChildren(command);
  const isCopied = await navigator.clipboard?.writeText(command.textContent).then(
    () => true,
    () => false,
  );
  button.textContent = isCopied ? "Copied" : "Selected";
}

function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

filters.addEventListener("input", filter);
filters.addEventListener("submit", (event) => (event.preventDefault(), move(1)));
// After Back, the browser fills the filters in again, a moment after the page shows and with no event.
addEventListener("pageshow", () => setTimeout(() => (filter(), reveal(location.hash))));
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("click", ({ target }) => {
  if (target instanceof HTMLAnchorElement) reveal(target.hash);
  else if (target instanceof HTMLImageElement) target.parentElement?.classList.toggle("large");
  else if (target instanceof HTMLButtonElement) void (target.id === "theme" ? toggleTheme() : copy(target));
});
addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (target === search || target === group || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "/") search.focus();
  else if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "Enter" && target instanceof HTMLImageElement) target.click();
  else return;
  event.preventDefault();
});
reveal(location.hash);

export {};
