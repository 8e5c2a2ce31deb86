// Has Chromium's WebGPU compile each WGSL file in the given folder.
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { chromium } from "playwright-core";

const folder = process.argv[2];
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"],
});
// WebGPU exists only on a secure page, which one from this machine is.
const server = createServer((_, response) => response.writeHead(200, { "content-type": "text/html" }).end());
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const page = await browser.newPage();
await page.goto(`http://127.0.0.1:${server.address().port}/`);
await page.evaluate(async () => {
  globalThis.device = await (await navigator.gpu.requestAdapter()).requestDevice();
});

const errorsIn = (code) =>
  page.evaluate(async (code) => {
    const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
    return messages.filter(({ type }) => type === "error").map(({ lineNum, message }) => `${lineNum}: ${message}`);
  }, code);

assert.notDeepEqual(await errorsIn("fn f() -> f32 { discard; }"), [], "a wrong shader must be refused");
const files = readdirSync(folder);
assert(files.length > 0, `${folder} is empty`);
const failures = [];
for (const file of files) {
  const errors = await errorsIn(readFileSync(`${folder}/${file}`, "utf8"));
  failures.push(...errors.map((error) => `${folder}/${file}:${error}`));
}
await browser.close();
server.close();
assert.deepEqual(failures, []);
console.log(`WebGPU compiled ${files.length} shader variants`);
