// What `explore` found: each design's rate against its DSPs, on logarithmic axes, and a table.

const rateOf = (design) => ratio(1, design.latencySeconds);
const colourOf = (design) => (design.architecture.format === "int8" ? "array" : "vector");
const partOf = (design) => [design.architecture.part.name, ...design.boards].join(", ");
const hostTimeOf = (design) =>
  (design.hostSeconds === null ? "" : asSeconds(design.hostSeconds) + (design.hostIsBottleneck ? ", the bottleneck" : ""));

function drawChart() {
  const [LEFT, RIGHT, TOP, BOTTOM] = [70, 984, 12, 376];
  const drawn = [...data.tried, ...data.architectures].filter((design) => rateOf(design) > 0);
  if (drawn.length === 0) return;
  const x = axis(drawn.map((design) => design.dsps), 2, LEFT, RIGHT);
  const y = axis([...drawn.map(rateOf), ...(data.fps ? [data.fps] : [])], 4, BOTTOM, TOP);
  const add = (...shape) => addShape(byId("chart"), ...shape);
  for (const tick of x.ticks) {
    add("line", { class: "grid", x1: x.at(tick), x2: x.at(tick), y1: TOP, y2: BOTTOM });
    add("text", { x: x.at(tick), y: BOTTOM + 17, "text-anchor": "middle" }, tickText(tick));
  }
  for (const tick of y.ticks) {
    add("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y.at(tick), y2: y.at(tick) });
    add("text", { x: LEFT - 7, y: y.at(tick) + 4, "text-anchor": "end" }, tickText(tick));
  }
  add("text", { x: (LEFT + RIGHT) / 2, y: BOTTOM + 38, "text-anchor": "middle" }, "DSPs");
  add("text", { transform: `translate(12 ${(TOP + BOTTOM) / 2}) rotate(-90)`, "text-anchor": "middle" }, "Inferences a second");
  if (data.fps) {
    add("line", { class: "roof", x1: LEFT, x2: RIGHT, y1: y.at(data.fps), y2: y.at(data.fps) });
    add("text", { x: RIGHT, y: y.at(data.fps) + 16, "text-anchor": "end" }, `wanted: ${data.fps}`);
  }
  for (const design of drawn) {
    const circle = add("circle", { cx: x.at(design.dsps), cy: y.at(rateOf(design)), r: data.architectures.includes(design) ? 7 : 3.5 });
    circle.style.fill = `var(--${design.fits ? colourOf(design) : "latency"})`;
    const lines = [design.name, partOf(design), `${short(rateOf(design))} a second, ${commas(design.dsps)} DSPs, ${commas(design.luts)} LUTs`];
    circle.onpointermove = (event) => showTooltip(event, lines);
    circle.onpointerleave = (event) => showTooltip(event, null);
  }
}

function drawDesigns() {
  const number = (title, key, format = commas) => ({ title, style: "number", key, cell: (design) => format(key(design)) });
  const known = (title, field, unit) =>
    data.architectures.some((design) => design[field] !== null)
      ? [number(title, (design) => design[field], (value) => (value === null ? "" : `${Number(value.toPrecision(3))} ${unit}`))]
      : [];
  drawTable(byId("designs"), [
    { title: "Architecture", cell: (design) => element("span", "", dot(colourOf(design)), design.name) },
    { title: "Part", style: "wrap muted", cell: (design) => partOf(design) + (design.fits ? "" : ": does not fit") },
    number("A second", rateOf, short),
    ...known("Needs", "neededClockMhz", "MHz"),
    ...known("Against float", "sqnrDb", "dB"),
    number("Host nodes", (design) => design.hostNodes),
    { title: "Host's time", style: "number", key: (design) => design.hostSeconds, cell: hostTimeOf },
    number("LUTs", (design) => design.luts),
    number("DSPs", (design) => design.dsps),
    number("Block RAMs", (design) => design.blockRams, String),
    number("UltraRAMs", (design) => design.ultraRams),
  ], data.architectures);
}

const best = data.architectures.find((design) => design.fits);
byId("title").textContent = data.title;
byId("answer").textContent = best
  ? `The ${data.fps ? `smallest for ${data.fps} a second` : "fastest"} is ${best.name}, on ${partOf(best)}.`
  : "None of these fits its part.";
byId("legend").append(dot("array"), "int8 ", dot("vector"), "int16. Large circles are in the table, and small ones were tried on the way.");
drawChart();
drawDesigns();
