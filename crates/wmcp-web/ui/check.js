// Builds a `wmcp check` from the call that is being written.

import { post } from "./api.js";
import { attempt, badge, byId, copyText, element, resultPairs, values, visible, whenChanged } from "./dom.js";
import { currentStep } from "./tools.js";

const TONES = /** @type {Record<string, string>} */ ({ PASS: "good", FAIL: "bad", INCONCLUSIVE: "doubt" });
let latestRequest = 0;
/** Rises whenever a verdict would no longer be about what is shown. */
let subject = 0;

/** @param {boolean} run */
const check = (run) =>
  post("check", { step: currentStep(), mode: byId("mode").value, watch: byId("watch").value, run });

async function showCommand() {
  if (!byId("check-builder").hasAttribute("open")) return;
  const request = ++latestRequest;
  const text = await Promise.try(() => check(false)).then(
    ({ command }) => command,
    (error) => `# ${error.message}`,
  );
  if (request === latestRequest) byId("command").textContent = visible(text);
}

function starterObserver() {
  const selector = byId("watch").value.match(/^\s*css:(.+)/)?.[1] ?? "#results > *";
  return `// Save as observer.mjs, and give it to wmcp check with --observe observer.mjs.
// A call that worked must raise effectCount.
export default async ({ page }) => ({
  effectCount: await page.evaluate((selector) => document.querySelectorAll(selector).length, ${JSON.stringify(selector)}),
  evidence: "elements that match the selector",
});
`;
}

/**
 * Shows the text too, for a browser that allows no copying.
 * @param {string} text
 */
async function copy(text) {
  byId("proof").replaceChildren(values([[(await copyText(text)) ? "copied" : "copy this", text]]));
}

function forgetVerdict() {
  subject += 1;
  byId("proof").replaceChildren();
  void showCommand();
}

/** Takes the open page's number and address. */
export const showCheck = whenChanged(forgetVerdict);

for (const type of ["input", "choice"]) byId("tool").addEventListener(type, forgetVerdict);
byId("check-builder").addEventListener("toggle", showCommand);
byId("copy-command").onclick = attempt(async () => copy((await check(false)).command));
byId("copy-observer").onclick = attempt(() => copy(starterObserver()));
byId("check").onsubmit = attempt(async () => {
  const own = ++subject;
  byId("proof").replaceChildren("Checking…");
  const { proof, target } = await check(true).finally(() => own === subject && byId("proof").replaceChildren());
  if (own !== subject) return;
  const { verdict, calls, tool, input, mode } = proof;
  const verdictLine = element(
    "p",
    {},
    badge(TONES[verdict.status], verdict.status),
    verdict.code !== verdict.status && element("b", {}, ` ${verdict.code}`),
    ` ${verdict.reason}`,
  );
  const checked = `${tool} ${visible(input)}, ${mode === "once" ? "once" : "twice, as on a retry"}, on ${target}, newly loaded and without your clicks`;
  byId("proof").replaceChildren(verdictLine, values([["checked", checked], ...calls.flatMap(resultPairs)]));
});
