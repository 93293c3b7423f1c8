import { expect, test } from "vitest";
import { guard } from "wmcp-kit";
import { assertProbes, installMock } from "wmcp-kit/testing";

import { double, records, register } from "./tools.mjs";

test("a guarded tool is registered, called and recorded", async () => {
  installMock();
  const activated: string[] = [];
  await register(activated);
  const context = document.modelContext!;
  const [tool] = await context.getTools();
  expect(JSON.parse(await context.executeTool(tool, { n: 4 }))).toEqual({ ok: true, twice: 8 });
  expect(JSON.parse(await context.executeTool(tool, { n: 11 }))).toMatchObject({ code: "INVALID_ARGUMENT" });
  expect(activated).toEqual(["double", "double"]);
  expect(records.map(({ outcome }) => outcome)).toEqual(["ok", "error"]);
});

test("probes fail without the guard", async () => {
  const probes = [{ tool: "double", path: "/n", keyword: "maximum", control: { n: 1 }, input: { n: 11 } }];
  await expect(assertProbes(double, probes)).rejects.toThrow(/VIOLATED/);
  await assertProbes(guard(double), probes);
});
