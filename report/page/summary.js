// The heading, the headline figures, what limits the program, and the engines' shares.

function drawHeading() {
  document.title = `${data.title}: Systile report`;
  byId("title").textContent = data.title;
  byId("architecture").textContent = [
    architecture.name,
    `${architecture.rows} × ${architecture.columns} ${architecture.format} array`,
    `${data.clockMhz} MHz`,
    `${bytes(chipCapacity)} of activation memory`,
    `${architecture.dram_bytes_per_cycle} DRAM bytes a cycle`,
  ].join("  ·  ");
}

function drawTiles() {
  const tile = (label, isMeasured, value, note) => {
    const badge = element("span", isMeasured ? "badge measured" : "badge", isMeasured ? "measured" : "estimated");
    return element("div", "tile", element("p", "label", label, badge), element("p", "value", value),
      element("p", "muted", note));
  };
  const cycles = measured?.cycles ?? stats.cycles;
  const dramBytes = sum(layers, (layer) => layer.dramBytes);
  const source = measured ? `on ${measured.device}; estimate ${commas(stats.cycles)}` : "for one inference";
  byId("tiles").append(
    tile("Cycles", measured, commas(cycles), source),
    tile("Latency", false, duration(cycles), `at ${data.clockMhz} MHz, plus the host`),
    tile("Utilisation", measured, percent(ratio(stats.macs, peakMacs * cycles)),
      `for ${short(stats.macs)} MACs`),
    tile("DRAM traffic", false, bytes(dramBytes),
      `${percent(ratio(dramBytes, architecture.dram_bytes_per_cycle * stats.cycles))} of its bandwidth`),
    tile("Energy", false, scaled(stats.energy, 1000, [" pJ", " nJ", " µJ", " mJ", " J"]), "for one inference"),
  );
}

function drawQuality() {
  const figures = data.quality.map((output) => `${output.name} ${output.sqnrDb.toFixed(1)} dB`);
  byId("quality").hidden = figures.length === 0 && !data.assumesRanges;
  byId("quality").textContent = data.assumesRanges
    ? "Estimated without data, so it cannot foresee nodes that accuracy would move to the host."
    : `Signal to noise against float: ${figures.join("  ·  ")}`;
}

function drawLimits() {
  byId("limits").hidden = layers.length === 0;
  for (const [bound, meaning] of BOUNDS) {
    const bounded = layers.filter((layer) => boundOf(layer) === bound);
    const share = ratio(sum(bounded, (layer) => layer.cycles), stats.cycles);
    const part = painted(element("div"), bound);
    part.style.flexGrow = 100 * share;
    if (share > 0) byId("limits-bar").append(part);
    byId("limits-legend").append(element("div", "",
      element("p", "", dot(bound), element("b", "", `${percent(share)} ${bound}`), ` in ${counted(bounded.length, "layer")}`),
      element("p", "muted", meaning)));
  }
}

function drawEngines() {
  data.engines.forEach((engine, index) => {
    const { colour, job } = ENGINES[engine.name];
    const meter = (label, share) => element("div", "meter",
      element("span", "muted", label), track(share, colour), element("span", "", percent(share)));
    const row = element("div", "engine", element("p", "", element("b", "", engine.name), element("span", "muted", job)));
    if (measured) row.append(meter("measured", ratio(measured.engines[index].busy, measured.cycles)));
    row.append(meter("estimated", ratio(sum(engine.slices, (slice) => slice[1]), timelineCycles)));
    byId("engine-rows").append(row);
  });
}

drawHeading();
drawQuality();
drawTiles();
drawLimits();
drawEngines();
