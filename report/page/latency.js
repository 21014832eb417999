// One inference from end to end: the host's work and the accelerator's segments, in their order.

const SHARES = new Map([
  ["accelerator", ["array", "Its cycles, at its clock"]],
  ["nodes", ["vector", "The host's segments"]],
  ["inputs", ["memory", "The host converts and sends values"]],
  ["outputs", ["memory", "The host fetches and converts results"]],
  ["checks", ["latency", "The host examines saturation"]],
]);

function drawLatency() {
  if (!data.host) {
    byId("latency-note").textContent = "The host's share cannot be timed without data. The report of a run has it.";
    return;
  }
  const stretch = ratio(measured?.cycles ?? timelineCycles, timelineCycles) / data.clockMhz / 1e6;
  const launches = data.segmentEnds.map((end, index) =>
    ({ work: "accelerator", launches: index + 0.5, seconds: (end - (data.segmentEnds[index - 1] ?? 0)) * stretch }));
  const spans = [...data.host, ...launches].sort((a, b) => a.launches - b.launches);
  const [host, accelerator] = [data.host, launches].map((some) => sum(some, (span) => span.seconds));
  byId("latency-note").append(
    `${asSeconds(host + accelerator)}, of which the host takes ${asSeconds(host)} on the computer that wrote this page.`,
    host > accelerator ? element("b", "", " The host is the bottleneck.") : "");
  for (const span of spans) {
    const part = painted(element("div"), SHARES.get(span.work)[0]);
    part.style.flexGrow = 100 * ratio(span.seconds, host + accelerator);
    part.onpointermove = (event) => showTooltip(event, [span.work, asSeconds(span.seconds)]);
    part.onpointerleave = (event) => showTooltip(event, null);
    byId("latency-bar").append(part);
  }
  for (const [work, [colour, meaning]] of SHARES) {
    const seconds = sum(spans.filter((span) => span.work === work), (span) => span.seconds);
    if (seconds === 0) continue;
    byId("latency-legend").append(element("div", "",
      element("p", "", dot(colour), element("b", "", `${asSeconds(seconds)} ${work}`)), element("p", "muted", meaning)));
  }
}

drawLatency();
