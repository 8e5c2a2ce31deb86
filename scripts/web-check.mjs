// Drives the web build in the given folder, and compares it with the native pictures there.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { chromium } from "playwright-core";

const folder = process.argv[2];
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"],
});
const page = await browser.newPage({
  viewport: { width: 1280, height: 720 },
  permissions: ["clipboard-read", "clipboard-write"],
});
page.setDefaultTimeout(300_000);
const errors = [];
page.on("pageerror", (error) => error.message.includes("control flow") || errors.push(error.message));
page.on("console", (line) => /ERROR|panicked|GL_INVALID|WebGL:/.test(line.text()) && errors.push(line.text()));

const server = createServer((request, response) => {
  const file = request.url === "/" ? "/index.html" : request.url;
  const type = { html: "text/html", js: "text/javascript", wasm: "application/wasm" }[file.split(".").pop()];
  try {
    const body = readFileSync(folder + file);
    response.writeHead(200, { "content-type": type ?? "application/octet-stream" }).end(body);
  } catch {
    response.writeHead(404).end();
  }
});
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
await page.goto(`http://127.0.0.1:${server.address().port}/`);

const frames = (count) =>
  page.evaluate(async (count) => {
    while (count--) await new Promise(requestAnimationFrame);
  }, count);

async function click(x, y) {
  await page.mouse.move(x, y);
  await frames(2);
  await page.mouse.click(x, y);
  await frames(3);
}

// Parts of the picture that do not move, clear of the editor: left, top, width, height.
const AREAS = {
  "the balls and their shadows": [660, 230, 220, 200],
  "the sign's border": [885, 305, 110, 85],
  "the hills against the sky": [420, 60, 860, 170],
};

// The mean difference in each area, in steps of 255.
const differences = (pictures) =>
  page.evaluate(
    async ([pictures, areas]) => {
      const contexts = [];
      for (const picture of pictures) {
        const bitmap = await createImageBitmap(await (await fetch(`data:image/png;base64,${picture}`)).blob());
        contexts.push(new OffscreenCanvas(bitmap.width, bitmap.height).getContext("2d"));
        contexts.at(-1).drawImage(bitmap, 0, 0);
      }
      return areas.map((area) => {
        const [ours, theirs] = contexts.map((context) => context.getImageData(...area).data);
        return ours.reduce((sum, byte, index) => sum + Math.abs(byte - theirs[index]), 0) / (ours.length * 0.75);
      });
    },
    [pictures.map((picture) => picture.toString("base64")), Object.values(AREAS)],
  );

async function expectTier(tier, otherTier) {
  const [native, other] = [tier, otherTier].map((name) => readFileSync(`${folder}/${name}.png`));
  for (let tries = 1; ; tries++) {
    await frames(5);
    const shot = await page.screenshot({ path: `${folder}/web-${tier}.png` });
    assert.deepEqual(errors, []);
    const [near, far] = [await differences([shot, native]), await differences([shot, other])];
    const report = Object.keys(AREAS).map((area, n) => `${area}: ${near[n].toFixed(1)}, and ${far[n].toFixed(1)} from ${otherTier}`);
    if (near.every((difference, n) => difference < 4 && difference < far[n])) return console.log(tier, report);
    assert(tries < 8, `${folder}/web-${tier}.png is unlike ${tier}.png: ${report.join("; ")}`);
  }
}

// The editor's places in a window of this size.
const [RENDERING_TAB, TIERS, DEBUG_VIEWS] = [[240, 56], [120, 165], [190, 527]];
const [SPLIT, NORMAL_MAPS, COPY] = [[22, 548], [150, 371], [30, 250]];

async function choose([x, y], index) {
  await click(x, y);
  await click(x, y + 24 + 21 * index);
}

await expectTier("high", "low");
await click(...RENDERING_TAB);
await choose(TIERS, 0);
await expectTier("low", "high");
await choose(TIERS, 2);

// With the divider, which is one more shader variant. Shadow maps differ, as WebGL2 has one cascade.
await click(...SPLIT);
const VIEWS = ["scene", "depth", "raw-depth", "shadow-map", "shadow-compare", "shadow-mask", "mip-level", "normals"];
for (const view of [...VIEWS.slice(1), "scene"]) {
  await choose(DEBUG_VIEWS, VIEWS.indexOf(view));
  const shot = await page.screenshot({ path: `${folder}/web-${view}.png` });
  assert.deepEqual(errors, []);
  if (existsSync(`${folder}/${view}.png`)) {
    const near = await differences([shot, readFileSync(`${folder}/${view}.png`)]);
    assert(Math.max(...near) < 4, `the ${view} view is off by ${near}`);
  }
}
await click(...SPLIT);
await expectTier("high", "low");

await click(...NORMAL_MAPS);
await page.screenshot({ path: `${folder}/web-edit.png` });
await click(...COPY);
const copied = await page.evaluate(() => navigator.clipboard.readText());
const file = readFileSync(`${folder}/assets/game.quality.ron`, "utf8");
assert.match(copied, /normal_maps: true/);
assert.equal(copied.replace(/ *normal_maps: true,\n/, ""), file);

await browser.close();
server.close();
