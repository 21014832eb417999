// The data, and what both pages use. Names from the model only ever become text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const largest = (items, measure) => items.reduce((most, item) => Math.max(most, measure(item)), 0);
const ratio = (part, whole) => (whole > 0 ? part / whole : 0);

const commas = (number) => Math.round(number).toLocaleString("en-US");
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const counted = (count, noun) => `${commas(count)} ${noun}${count === 1 ? "" : "s"}`;
function scaled(number, step, units) {
  let unit = 0;
  for (; number >= step && unit < units.length - 1; ++unit) number /= step;
  return `${number >= 100 ? Math.round(number) : Number(number.toPrecision(3))}${units[unit]}`;
}
const bytes = (count) => scaled(count, 1024, [" B", " KiB", " MiB", " GiB"]);
const asSeconds = (seconds) => scaled(1e6 * seconds, 1000, [" µs", " ms", " s"]);
const short = (count) => scaled(count, 1000, ["", "k", "M", "G", "T"]);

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

/** A column has a `title`, a `cell` for an item, and perhaps a `style` and a `key` to sort by. */
function drawTable(table, columns, items, onClick) {
  const body = element("tbody");
  const rows = items.map((item, index) => {
    const row = element("tr", "", ...columns.map((column) => element("td", column.style, column.cell(item, index))));
    if (onClick) row.onclick = () => onClick(item);
    return { item, index, row: body.appendChild(row) };
  });
  const headings = columns.map((column) => {
    if (!column.key) return element("th", column.style, column.title);
    const heading = element("th", column.style, element("button", "", column.title));
    heading.onclick = () => {
      const descending = heading.getAttribute("aria-sort") !== "descending";
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
      const key = ({ item, index }) => column.key(item, index);
      rows.sort((a, b) => (descending ? key(b) - key(a) : key(a) - key(b)));
      for (const { row } of rows) body.append(row);
    };
    return heading;
  });
  if (columns[0].title) table.append(element("thead", "", element("tr", "", ...headings)));
  table.append(body);
}

/** The powers of `base` that span the values, and where a value lies from `start` to `end`. */
function axis(values, base, start, end) {
  const logarithm = (value) => Math.log2(value) / Math.log2(base);
  const low = Math.floor(logarithm(values.reduce((a, b) => Math.min(a, b)) / 1.2));
  const high = logarithm(largest(values, (value) => value) * 1.7);
  return {
    ticks: Array.from({ length: Math.floor(high) - low + 1 }, (_, index) => base ** (low + index)),
    at: (value) => start + ((logarithm(value) - low) / (high - low)) * (end - start),
  };
}

const tickText = (value) => (value < 1 ? String(Number(value.toPrecision(2))) : commas(value));

function addShape(chart, tag, attributes, text = "") {
  const node = document.createElementNS(chart.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return chart.appendChild(node);
}
