// The picture of the page. Clicks, keys, pasted text and the wheel go through to it.

import { post, read } from "./api.js";
import { attempt, byId, visible, whenChanged } from "./dom.js";

const screen = /** @type {HTMLImageElement} */ (document.getElementById("screen"));
/** The keys besides characters that the page can be sent. */
const NAMED_KEY = /^(Backspace|Tab|Enter|Escape|Page(Up|Down)|End|Home|Arrow\w+|Insert|Delete|F\d+)$/;
/** The person has clicked or typed in the picture, so Tab moves through the page's controls. */
let isEntered = false;

export async function refreshScreen() {
  const { jpeg } = await read("screen");
  const source = `data:image/jpeg;base64,${jpeg}`;
  if (jpeg && screen.src !== source) Object.assign(screen, { src: source, hidden: false });
}

/** @param {object | string} gesture */
async function act(gesture) {
  const acted = await post("act", { gesture });
  if (acted.newTab) throw new Error(`The page opened ${acted.newTab} in a new tab. Enter that address to see it here.`);
  return acted;
}

/** @param {MouseEvent} event */
function pointOf({ offsetX, offsetY }) {
  const scale = screen.naturalWidth / screen.clientWidth;
  return [offsetX * scale, offsetY * scale];
}

/**
 * Undefined for a key that is the browser's own business, such as the one that pastes.
 * @param {KeyboardEvent} event
 */
function gestureOf(event) {
  const { key, ctrlKey, metaKey, altKey, shiftKey } = event;
  const isCharacter = [...key].length === 1;
  // Windows reports AltGr as Control and Alt, and macOS types with Option.
  const isComposed = event.getModifierState("AltGraph") || (altKey && !/^[a-z0-9]$/i.test(key));
  if (isCharacter && isComposed && !metaKey) return { insert: key };
  const isControl = ctrlKey || metaKey;
  const isPaste = (isControl && key.toLowerCase() === "v") || (shiftKey && key === "Insert");
  if (isPaste || !(isCharacter || NAMED_KEY.test(key))) return undefined;
  // A character has its Shift in it already.
  const held = [isControl && "Control", altKey && "Alt", shiftKey && (!isCharacter || isControl) && "Shift"];
  return { press: [...held.filter(Boolean), key === " " ? "Space" : key].join("+") };
}

/** @param {boolean} isBackwards */
function leave(isBackwards) {
  if (document.activeElement === screen) (isBackwards ? byId("reload") : byId("work").querySelector("button"))?.focus();
}

export const showPage = whenChanged(
  (/** @type {{ url?: string, isAlive?: boolean, dialog?: any }} */ { url, isAlive, dialog }) => {
    const address = isAlive ? url : "The page has crashed. Reload it.";
    byId("address").textContent = visible(url ? address : "No page is open. Enter an address above.");
    byId("back").disabled = byId("reload").disabled = !url;
    screen.hidden ||= !url;
    byId("dialog").hidden = !dialog;
    byId("dialog-message").textContent = visible(`The page asks: ${dialog?.message}`);
    Object.assign(byId("dialog-text"), { hidden: dialog?.type !== "prompt", value: dialog?.defaultPrompt ?? "" });
  },
);

screen.onblur = () => (isEntered = false);
screen.onclick = attempt((/** @type {MouseEvent} */ event) => {
  isEntered = true;
  return act(
    event.detail > 1 ? { click_again: [...pointOf(event), Math.min(event.detail, 3)] } : { click: pointOf(event) },
  );
});
screen.onwheel = attempt(
  (/** @type {WheelEvent} */ event) => (event.preventDefault(), act({ scroll: [...pointOf(event), event.deltaY] })),
);
screen.onkeydown = attempt(async (/** @type {KeyboardEvent} */ event) => {
  const gesture = gestureOf(event);
  if (!gesture || (event.key === "Tab" && !isEntered)) return;
  event.preventDefault();
  isEntered = event.key !== "Escape";
  if ((await act(gesture)).hasLeft) leave(event.shiftKey);
});
document.addEventListener(
  "paste",
  attempt((/** @type {ClipboardEvent} */ event) => {
    if (document.activeElement !== screen) return undefined;
    event.preventDefault();
    return act({ insert: event.clipboardData?.getData("text") ?? "" });
  }),
);
byId("back").onclick = attempt(() => act("back"));
byId("reload").onclick = attempt(() => act("reload"));
byId("dialog").onsubmit = attempt(({ submitter }) => {
  const text = byId("dialog-text").hidden ? null : byId("dialog-text").value;
  return act({ dialog: { accept: submitter?.id === "accept", text } });
});
