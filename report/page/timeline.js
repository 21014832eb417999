// Layers, engines and on-chip memory over one axis of cycles. A canvas, since a program may have 100,000 slices.

const timeline = (() => {
  const LEFT = 72;
  const ROW = 24;
  const PITCH = 30;
  const MEMORY_TOP = PITCH * (1 + data.engines.length) + 16;
  const MEMORY_HEIGHT = 90;
  const AXIS = MEMORY_TOP + MEMORY_HEIGHT;
  const HEIGHT = AXIS + 24;
  const FEWEST_CYCLES = 20;

  const canvas = byId("timeline-canvas");
  const context = canvas.getContext("2d");
  let from = 0;
  let to = Math.max(timelineCycles, 1);
  let drag = null;

  const plotWidth = () => Math.max(canvas.clientWidth - LEFT, 1);
  const xOf = (cycle) => LEFT + ((cycle - from) / (to - from)) * plotWidth();
  const cycleAt = (x) => from + ((x - LEFT) / plotWidth()) * (to - from);
  const use = (colour) => {
    context.fillStyle = context.strokeStyle = getComputedStyle(canvas).getPropertyValue(`--${colour}`);
  };

  /** The left edge and the width of what is in view of a stretch of cycles; null if nothing is. */
  function inView(start, cycles) {
    if (start + cycles <= from || start >= to) return null;
    const left = xOf(Math.max(start, from));
    return [left, xOf(Math.min(start + cycles, to)) - left];
  }

  function write(text, x, y, align) {
    context.textAlign = align;
    context.fillText(text, x, y);
  }

  /** As much as fits, starting with the layer's number in the table. */
  function label(layer, index, width) {
    const texts = [`${index + 1}  ${layer.name}`, `${index + 1}  ${layer.op}`, `${index + 1}`];
    return (width > 0 && texts.find((text) => context.measureText(text).width <= width)) || "";
  }

  function drawLane(name, top) {
    use("track");
    context.fillRect(LEFT, top, plotWidth(), ROW);
    use("ink");
    write(name, 0, top + ROW / 2, "left");
  }

  function drawLayers() {
    drawLane("layers", 0);
    for (const [index, layer] of layers.entries()) {
      const span = inView(layer.start, layer.cycles);
      if (!span) continue;
      use(boundOf(layer));
      context.fillRect(span[0], 0, span[1] > 3 ? span[1] - 1 : span[1], ROW);
      use("card");
      write(label(layer, index, span[1] - 4), span[0] + span[1] / 2, ROW / 2, "center");
    }
  }

  /** Each pixel column is as opaque as the engine is busy in it, so thin slices neither vanish nor swell. */
  function drawEngine(engine, top) {
    drawLane(engine.name, top);
    const busy = new Float32Array(Math.ceil(plotWidth()) + 1);
    for (const [start, cycles] of engine.slices) {
      const span = inView(start, cycles);
      if (!span) continue;
      const left = span[0] - LEFT;
      const right = left + (span[1] > 8 ? span[1] - 0.7 : span[1]);
      for (let x = Math.floor(left); x < right; ++x) busy[x] += Math.min(right, x + 1) - Math.max(left, x);
    }
    use(ENGINES[engine.name].colour);
    busy.forEach((share, x) => {
      context.globalAlpha = Math.min(share, 1);
      if (share > 0) context.fillRect(LEFT + x, top, 1, ROW);
    });
    context.globalAlpha = 1;
  }

  function drawMemory() {
    use("track");
    context.fillRect(LEFT, MEMORY_TOP, plotWidth(), MEMORY_HEIGHT);
    use("chip");
    for (const layer of layers) {
      const span = inView(layer.start, layer.cycles);
      if (!span || layer.chipBytes === 0) continue;
      const height = MEMORY_HEIGHT * Math.min(layer.chipBytes / chipCapacity, 1);
      const left = Math.round(span[0]);
      const width = Math.round(span[0] + span[1]) - left;
      context.globalAlpha = 0.35;
      context.fillRect(left, AXIS - height, width, height);
      context.globalAlpha = 1;
      context.fillRect(left, AXIS - height - 1, width, 2);
    }
    use("ink");
    write("tensors", 0, MEMORY_TOP + MEMORY_HEIGHT / 2 - 8, "left");
    write("on chip", 0, MEMORY_TOP + MEMORY_HEIGHT / 2 + 8, "left");
    use("muted");
    write(bytes(chipCapacity), LEFT - 6, MEMORY_TOP + 5, "right");
    write("0", LEFT - 6, AXIS - 5, "right");
    write(`peak ${bytes(largest(layers, (layer) => layer.chipBytes))}`, canvas.clientWidth - 8, MEMORY_TOP + 12, "right");
  }

  function drawAxis() {
    const wanted = ((to - from) * 90) / plotWidth();
    const power = 10 ** Math.floor(Math.log10(Math.max(wanted, 1)));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= wanted);
    use("muted");
    write("cycle", 0, AXIS + 15, "left");
    for (let cycle = Math.ceil(from / step) * step; cycle < to; cycle += step) {
      context.fillRect(Math.round(xOf(cycle)), AXIS, 1, 5);
      if (xOf(cycle) < canvas.clientWidth - 30) write(commas(cycle), xOf(cycle), AXIS + 15, "center");
    }
    use("ink");
    for (const end of data.segmentEnds.slice(0, -1).filter((cycle) => cycle > from && cycle < to)) {
      for (let y = 0; y < AXIS; y += 7) context.fillRect(Math.round(xOf(end)), y, 1, 4);
    }
  }

  function draw() {
    canvas.style.height = `${HEIGHT}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = HEIGHT * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
    context.textBaseline = "middle";
    drawLayers();
    data.engines.forEach((engine, index) => drawEngine(engine, PITCH * (index + 1)));
    drawMemory();
    drawAxis();
    if (!drag) return;
    use("ink");
    context.globalAlpha = 0.2;
    context.fillRect(drag.from, 0, drag.to - drag.from, AXIS);
  }

  function zoom(start, end) {
    from = Math.max(Math.min(start, timelineCycles - FEWEST_CYCLES), 0);
    to = Math.max(Math.min(end, timelineCycles), from + FEWEST_CYCLES);
    byId("zoom-out").disabled = from === 0 && to >= timelineCycles;
    draw();
  }

  function describe(x, y) {
    const cycle = cycleAt(x);
    if (cycle < from) return null;
    const engine = data.engines[Math.floor(y / PITCH) - 1];
    if (!engine) {
      const layer = layers.find((one) => cycle < one.start + one.cycles);
      return layer && describeLayer(layer);
    }
    const slice = engine.slices.find(([start, cycles]) => cycle >= start && cycle < start + cycles);
    if (!slice) return null;
    const [start, cycles, layer, kind] = slice;
    return [kind, layers[layer]?.name ?? "", `${counted(cycles, "cycle")} from cycle ${commas(start)}`];
  }

  canvas.onpointerdown = (event) => {
    drag = { from: event.offsetX, to: event.offsetX };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    showTooltip(event, drag ? null : describe(event.offsetX, event.offsetY));
    if (!drag) return;
    drag.to = event.offsetX;
    draw();
  };
  canvas.onpointerup = canvas.onpointercancel = () => {
    const [left, right] = drag ? [drag.from, drag.to].sort((a, b) => a - b) : [0, 0];
    drag = null;
    if (right - left > 4) zoom(cycleAt(left), cycleAt(right));
    else draw();
  };
  canvas.onpointerleave = (event) => showTooltip(event, null);
  canvas.ondblclick = byId("zoom-out").onclick = () => zoom(0, timelineCycles);
  byId("segment-note").hidden = data.segmentEnds.length < 2;
  byId("timeline").hidden = timelineCycles === 0;
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
  draw();

  return {
    show(layer) {
      zoom(layer.start - 0.15 * layer.cycles, layer.start + 1.15 * layer.cycles);
      byId("timeline").scrollIntoView({ behavior: "smooth", block: "nearest" });
    },
  };
})();
