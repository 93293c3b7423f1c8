// `audit --only probes` beside the same probes in a new context each; and with --scale, how it grows.
// Usage: node bench/audit.mjs WMCP CHROME [--scale]. AUDIT_URL names one more page to compare on.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { json } from "node:stream/consumers";

import { env, launch, median, megabytes, serve } from "./support.mjs";

const [wmcp, chrome, mode] = process.argv.slice(2);
const origin = await serve("tools.html");
const secondsSince = (/** @type {number} */ started) => Math.round((performance.now() - started) / 100) / 10;

/** @param {string[]} args */
async function audit(...args) {
  const started = performance.now();
  const child = spawn(wmcp, ["audit", ...args, "--only", "probes", "--json", "--chrome", chrome], {
    env,
    stdio: ["ignore", "pipe", "ignore"],
  });
  let peakMegabytes = 0;
  const sampler = setInterval(() => (peakMegabytes = megabytes(child.pid, "VmHWM") || peakMegabytes), 100);
  const [report] = /** @type {any[]} */ (
    await Promise.all([json(child.stdout), once(child, "exit").finally(() => clearInterval(sampler))])
  );
  if (!report.summary?.probes || report.summary.notMeasured) throw new Error("the audit did not measure every probe");
  return {
    probes: /** @type {any[]} */ (report.probes),
    figures: { probes: report.summary.probes, seconds: secondsSince(started), peakMegabytes },
  };
}

/**
 * Each side's median of three runs. They take turns.
 * @param {string} url
 */
async function beside(url) {
  const [own, baseline] = /** @type {number[][]} */ ([[], []]);
  let counts;
  for (let round = 0; round < 3; round++) {
    const { probes, figures } = await audit(url);
    const [started, browser] = [performance.now(), launch(chrome)];
    for (const { tool, input, verdict } of probes) {
      const page = await browser.open(url);
      const reply = await page.call(tool, input);
      if (url.startsWith(origin) && reply.ok !== (verdict === "VIOLATED"))
        throw new Error(`a clean page disagrees on ${tool}`);
      await page.close();
    }
    await browser.end();
    own.push(figures.seconds);
    baseline.push(secondsSince(started));
    counts = { probes: probes.length, violated: probes.filter(({ verdict }) => verdict === "VIOLATED").length };
  }
  const [seconds, baselineSeconds] = [median(own), median(baseline)];
  return { url, ...counts, seconds, baselineSeconds, timesFaster: (baselineSeconds / seconds).toFixed(1) };
}

if (mode === "--scale") {
  for (const tools of [20, 200]) console.log({ tools, ...(await audit(`${origin}/?tools=${tools}`)).figures });
  for (const pages of [10, 100]) {
    const urls = Array.from({ length: pages }, (_, index) => `${origin}/${index}?tools=1`);
    console.log({ pages, ...(await audit(...urls, "--jobs", "2")).figures });
  }
} else {
  const urls = [`${origin}/?tools=6`, `${origin}/?tools=3&lax`, process.env.AUDIT_URL];
  for (const url of urls) if (url) console.log(await beside(url));
}
