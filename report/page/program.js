// What every part of a program's page uses.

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

const utilisation = (layer) => ratio(layer.macs, peakMacs * layer.cycles);
const duration = (cycles) => asSeconds(cycles / data.clockMhz / 1e6);

const describeLayer = (layer) => [
  layer.name,
  `${layer.op}: ${counted(layer.cycles, "cycle")}, bound by ${layer.bound}`,
  `${percent(utilisation(layer))} of the array's peak`,
  `${bytes(layer.dramBytes)} through DRAM, ${bytes(layer.chipBytes)} of tensors on chip`,
];
