// The data, and what every part of the page uses. Names from the model only ever become text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { architecture, stats, layers, measured } = data;
const peakMacs = architecture.rows * architecture.columns;
const chipCapacity = architecture.activation_banks * architecture.activation_bank_bytes;
const timelineCycles = data.segmentEnds.at(-1) ?? 0;

const BOUNDS = new Map([
  ["array", "The matrix engine is the busiest"],
  ["vector", "The vector engine is the busiest"],
  ["memory", "Transfers to and from DRAM"],
  ["latency", "Pipelines and round trips"],
]);
const ENGINES = {
  load: { colour: "memory", job: "DRAM to chip" },
  matrix: { colour: "array", job: "the systolic array" },
  vector: { colour: "vector", job: "requantising, adding, pooling, depthwise" },
  store: { colour: "memory", job: "chip to DRAM" },
};
const boundOf = (layer) => (BOUNDS.has(layer.bound) ? layer.bound : "latency");

const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const largest = (items, measure) => items.reduce((most, item) => Math.max(most, measure(item)), 0);
const ratio = (part, whole) => (whole > 0 ? part / whole : 0);
const utilisation = (layer) => ratio(layer.macs, peakMacs * layer.cycles);

const commas = (number) => Math.round(number).toLocaleString("en-US");
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const counted = (count, noun) => `${commas(count)} ${noun}${count === 1 ? "" : "s"}`;
function scaled(number, step, units) {
  let unit = 0;
  for (; number >= step && unit < units.length - 1; ++unit) number /= step;
  return `${number >= 100 ? Math.round(number) : Number(number.toPrecision(3))}${units[unit]}`;
}
const bytes = (count) => scaled(count, 1024, [" B", " KiB", " MiB", " GiB"]);
const short = (count) => scaled(count, 1000, ["", "k", "M", "G", "T"]);
const duration = (cycles) => scaled(cycles / data.clockMhz, 1000, [" µs", " ms", " s"]);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function painted(node, colour) {
  node.style.background = `var(--${colour})`;
  return node;
}

const dot = (colour) => painted(element("span", "dot"), colour);

function track(share, colour) {
  const filled = painted(element("div"), colour);
  filled.style.width = percent(Math.min(share, 1));
  return element("div", "track", filled);
}

/** Shows lines of text beside the pointer; with no lines, hides them. */
function showTooltip(event, lines) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !lines;
  if (!lines) return;
  tooltip.replaceChildren(...lines.map((line) => element("p", "", line)));
  const fit = (at, size, room) => `${at + 14 + size < room ? at + 14 : Math.max(at - 14 - size, 0)}px`;
  tooltip.style.left = tooltip.style.top = "0";
  tooltip.style.left = fit(event.clientX, tooltip.offsetWidth, innerWidth);
  tooltip.style.top = fit(event.clientY, tooltip.offsetHeight, innerHeight);
}

const describeLayer = (layer) => [
  layer.name,
  `${layer.op}: ${counted(layer.cycles, "cycle")}, bound by ${layer.bound}`,
  `${percent(utilisation(layer))} of the array's peak`,
  `${bytes(layer.dramBytes)} through DRAM, ${bytes(layer.chipBytes)} of tensors on chip`,
];
