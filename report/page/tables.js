// The layers, the host's nodes and the CompilerStats.

function drawLayerTable() {
  const longest = largest(layers, (layer) => layer.cycles);
  const meter = (share, colour, text) => element("div", "meter", track(share, colour), element("span", "", text));
  const number = (title, field, format) =>
    ({ title, style: "number", cell: (layer) => format(layer[field]), key: (layer) => layer[field] });
  byId("layers").hidden = layers.length === 0;
  drawTable(byId("layer-table"), [
    { title: "#", style: "muted", cell: (_, index) => index + 1, key: (_, index) => index },
    { title: "Layer", style: "name", cell: (layer) => Object.assign(element("span", "", layer.name), { title: layer.name }) },
    { title: "Operator", cell: (layer) => layer.op },
    { title: "Formats", style: "muted", cell: (layer) => layer.formats },
    { title: "Tile", style: "muted", cell: (layer) => layer.tile },
    number("Cycles", "cycles", commas),
    {
      title: "Share of cycles",
      cell: (layer) => meter(ratio(layer.cycles, longest), boundOf(layer), percent(ratio(layer.cycles, stats.cycles))),
      key: (layer) => layer.cycles,
    },
    {
      title: "Utilisation",
      cell: (layer) => (layer.macs > 0 ? meter(utilisation(layer), "array", percent(utilisation(layer))) : ""),
      key: utilisation,
    },
    number("DRAM", "dramBytes", bytes),
    number("On chip", "chipBytes", bytes),
    { title: "Bound", cell: (layer) => element("span", "", dot(boundOf(layer)), layer.bound) },
  ], layers, timeline.show);
}

function drawHostTable() {
  const count = data.hostOps.length;
  byId("host-note").textContent = count > 0
    ? `${counted(count, "node")}, whose time is no part of the cycles.`
    : "Every node runs on the accelerator.";
  if (count === 0) return;
  drawTable(byId("host-table"), [
    { title: "Node", style: "wrap", cell: (node) => node.name },
    { title: "Operator", cell: (node) => node.op },
    { title: "Why", style: "wrap muted", cell: (node) => node.reason },
  ], data.hostOps);
}

function drawStatsTable() {
  drawTable(byId("stats-table"), [
    { cell: ([field]) => field },
    { style: "number", cell: ([field, format]) => format(stats[field]) },
    { style: "wrap muted", cell: ([, , meaning]) => meaning },
  ], [
    ["constsUsedSize", commas, "bytes of constants in DRAM"],
    ["varsUsedSize", commas, "bytes of inputs, activations and outputs"],
    ["layersNumber", commas, "layers on the accelerator"],
    ["programSizeBytes", commas, "bytes of instructions"],
    ["constsScalarSize", commas, "constant elements"],
    ["constsUtilization", percent, "of the constants is not padding"],
    ["cycles", commas, "estimated, for one inference"],
    ["energy", commas, "picojoules, estimated"],
    ["macs", commas, "multiply-accumulates"],
    ["macEfficiency", percent, "of the array's peak, estimated"],
  ]);
}

drawLayerTable();
drawHostTable();
drawStatsTable();
