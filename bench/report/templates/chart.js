// Draws a Chart of bench/report/charts.py as SVG, at the width of its box, so that text keeps its
// size on any screen. Names reach the page only as text nodes, never as markup.

const LETTER_WIDTH = 6.8; // in pixels, roughly, at the axes' font size
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const DAY = 86400;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// The least and the greatest of the values that are not null.
function extent(values) {
  let low = Infinity, high = -Infinity;
  for (const value of values) if (value != null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return [low, high];
}

function formatNumber(value, digits = 15) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size && size < 1e-4)) return value.toExponential(Math.min(digits, 5) - 1);
  const whole = size >= 10 ** (digits - 1);
  return (value + 0).toLocaleString("en", whole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

// A position on an axis in full, as the tooltip and the list of origins show it.
function formatPosition(axis, value) {
  if (axis.kind !== "time") return axis.ticks?.find(([at]) => at === value)?.[1] ?? `${axis.label || "t ="} ${value}`;
  return new Date(value * 1000).toISOString().slice(0, -5).replace("T00:00:00", "").replace(/T(.{5})(:00)?/, " $1");
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least) ?? least;
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step - 1e-9), count = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length: Math.max(count, 0) }, (_, index) => (first + index) * step);
}

function numberTicks(low, high, count, integer) {
  const step = Math.max(roundStep((high - low) / count), integer ? 1 : 0);
  const size = Math.max(Math.abs(low), Math.abs(high));
  const digits = Math.min(Math.max(Math.floor(Math.log10(size)) - Math.floor(Math.log10(step)) + 1, 1), 17);
  const notation = size >= 1e15 || size < 1e-4 ? "scientific" : size >= 1e4 && digits < 5 && !integer ? "compact" : "standard";
  const format = new Intl.NumberFormat("en", { notation, maximumSignificantDigits: digits, useGrouping: !integer });
  return multiples(step, low, high).map((at) => [at, format.format(at + 0)]);
}

function timeTicks(low, high, count) {
  const least = (high - low) / count, date = (seconds) => new Date(seconds * 1000);
  const step = [1, 15, 60, 300, 900, 3600, 10800, 21600, 43200, DAY, 2 * DAY, 7 * DAY, 14 * DAY].find((each) => each >= least);
  if (step) {
    return multiples(step, low, high).map((at) => {
      const day = `${date(at).getUTCDate()} ${MONTHS[date(at).getUTCMonth()]}`;
      return [at, `${day} ${step < DAY ? date(at).toISOString().slice(11, step < 60 ? 19 : 16) : date(at).getUTCFullYear()}`];
    });
  }
  const months = [1, 2, 3, 6].find((each) => each * 31 * DAY >= least) ?? 12 * roundStep(Math.max(least / (366 * DAY), 1));
  const monthOf = (seconds) => 12 * date(seconds).getUTCFullYear() + date(seconds).getUTCMonth();
  return multiples(months, monthOf(low), monthOf(high))
    .map((month) => [Math.floor(month / 12), month % 12])
    .map(([year, month]) => [new Date(0).setUTCFullYear(year, month) / 1000, months < 12 ? `${MONTHS[month]} ${year}` : `${year}`])
    .filter(([at]) => at >= low);
}

function ticksOf(axis, [low, high], pixels, spacing) {
  const count = Math.max(pixels / spacing, 2);
  if (axis.kind === "time") return timeTicks(low, high, Math.max(pixels / 80, 3));
  if (!axis.ticks?.length) {
    const ticks = numberTicks(low, high, count, axis.kind === "integer");
    return ticks.length > 1 ? ticks : numberTicks(low, high, 2 * count, axis.kind === "integer");
  }
  const room = LETTER_WIDTH * extent(axis.ticks.map(([, label]) => label.length))[1] + 8;
  const least = Math.ceil(axis.ticks.length / Math.max(pixels / room, 1));
  const even = Array.from({ length: least }, (_, more) => least + more).find((step) => axis.ticks.length % step === 0);
  return axis.ticks.filter((_, index) => index % (even ?? least) === 0);
}

// The axis' own limits, or those of the values with a margin, given as a share of their range.
function limitsOf(axis, values, margin) {
  const [low, high] = axis.limits ?? extent(values);
  if (!(low <= high)) return [0, 1];
  const flat = high - low <= 1e-12 * Math.abs(high);
  const pad = flat ? (axis.kind === "time" ? DAY : Math.abs(high) / 10 || 1) : (high - low) * margin;
  return [low - pad, high + pad];
}

// The stretches of a layer between its gaps, as lists of indices.
function unbroken(layer) {
  const stretches = [[]];
  layer.y.forEach((value, index) => (value == null ? stretches.push([]) : stretches.at(-1).push(index)));
  return stretches.filter((stretch) => stretch.length);
}

// A layer as one path. A dot is a line of no length with round ends.
function drawLayer(layer, toX, toY, width, height) {
  const point = (index, values = layer.y, shift = 0) => `${toX(layer.x[index]) + shift},${toY(values[index])}`;
  const stretches = unbroken({ y: [], ...layer }), present = stretches.flat();
  const path = (pieces, size, kind = layer.kind) => svg("path", {
    d: pieces.join(""), class: kind + (layer.dashed ? " dashed" : ""), "data-label": layer.label ?? "",
    style: `--c:${layer.colour};stroke-width:${size}`,
  });
  const dots = (indices, radius) => path(indices.map((index) => `M${point(index)}h0`), 2 * radius, "dots");
  const spacing = Math.abs(toX(layer.x?.[1]) - toX(layer.x?.[0])) || width;
  switch (layer.kind) {
    case "horizontal": return [path(layer.y.map((at) => `M0,${toY(at)}H${width}`), layer.size || 1)];
    case "vertical": return [path(layer.x.map((at) => `M${toX(at)},0V${height}`), layer.size || 1)];
    case "dots": return [dots(present, layer.size || 2.5)];
    case "spikes": return [path(present.map((index) => `M${point(index)}V${toY(0)}`), layer.size || Math.min(Math.max(spacing / 2, 0.7), 5))];
    case "band": return [path(stretches.map((stretch) => {
      const edge = stretch.length > 1 ? stretch.map((index) => [index, 0]) : [[stretch[0], -4], [stretch[0], 4]];
      const low = edge.map(([index, shift]) => point(index, layer.y, shift));
      return `M${low.join("L")}L${edge.reverse().map(([index, shift]) => point(index, layer.upper, shift)).join("L")}Z`;
    }), 0)];
    default: {
      const lines = stretches.map((stretch) => `M${stretch.map((index) => point(index)).join("L")}`);
      const marked = layer.label && spacing > 18 ? present : stretches.filter((stretch) => stretch.length === 1).flat();
      return [path(lines, (layer.size || 1.4) * (present.length > width ? 0.6 : 1)), dots(marked, 2.4)];
    }
  }
}

const swatch = (layer) => html("i", { class: `swatch ${layer.kind}${layer.dashed ? " dashed" : ""}`, style: `--c:${layer.colour}` });

// Shows the values at the position nearest to the pointer. The arrow keys move it too.
function addTooltip(frame, plot, chart, toX, left, height) {
  const layers = chart.layers.filter((layer) => layer.label && layer.x?.length && layer.y?.length);
  const positions = [...new Set(layers.flatMap((layer) => layer.x))].sort((a, b) => a - b);
  if (!positions.length) return;
  const cursor = plot.appendChild(svg("path", { class: "cursor" }));
  const tooltip = frame.appendChild(html("div", { class: "tooltip", role: "status", hidden: "" }));
  let current = positions.length;
  function show(index) {
    current = Math.min(Math.max(index, 0), positions.length - 1);
    const at = positions[current], x = toX(at);
    const rows = layers.flatMap((layer) => layer.x.flatMap((each, index) => {
      if (each !== at || layer.y[index] == null) return [];
      const value = formatNumber(layer.y[index]) + (layer.kind === "band" ? ` to ${formatNumber(layer.upper[index])}` : "");
      return html("div", {}, html("span", {}, swatch(layer), layer.detail ?? layer.label), html("b", {}, value));
    }));
    tooltip.replaceChildren(html("strong", {}, formatPosition(chart.x, at)), ...rows);
    tooltip.hidden = false;
    const beside = left + x + (x > frame.clientWidth / 2 ? -14 - tooltip.offsetWidth : 14);
    tooltip.style.left = `${Math.max(Math.min(beside, frame.clientWidth - tooltip.offsetWidth), 0)}px`;
    cursor.setAttribute("d", `M${x},0V${height}`);
  }
  function hide() {
    tooltip.hidden = true;
    cursor.removeAttribute("d");
  }
  frame.tabIndex = 0;
  frame.onpointermove = frame.onpointerdown = (event) => {
    const x = event.clientX - frame.getBoundingClientRect().left - left;
    show(positions.reduce((best, at, index) => (Math.abs(toX(at) - x) < Math.abs(toX(positions[best]) - x) ? index : best), 0));
  };
  frame.onpointerleave = (event) => { if (event.pointerType === "mouse") hide(); };
  frame.onblur = hide;
  frame.onkeydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (move) show(current + move);
  };
}

function drawChart(box) {
  const chart = box.chart, layers = chart.layers;
  if (!box.clientWidth) return;
  const yLimits = limitsOf(chart.y, layers.flatMap((layer) => [...(layer.y ?? []), ...(layer.upper ?? [])]), 0.04);
  const xLimits = limitsOf(chart.x, layers.flatMap((layer) => layer.x ?? []), 0.015);
  const top = 6, bottom = chart.x.label ? 40 : 24, height = chart.height - top - bottom;
  const yTicks = ticksOf(chart.y, yLimits, height, 28);
  const left = Math.max(LETTER_WIDTH * extent(yTicks.map(([, label]) => label.length))[1] + 8, 42);
  const width = chart.square ? height : box.clientWidth - left - 4;
  // A value far off the scale is held near it, since browsers cannot draw huge coordinates.
  const scale = ([low, high], from, to) => (value) =>
    +(from + (to - from) * Math.min(Math.max((value - low) / (high - low), -50), 50)).toFixed(1);
  const toX = scale(xLimits, 0, width), toY = scale(yLimits, height, 0);

  const axes = svg("g", { transform: `translate(${left},${top})` });
  for (const [at, label] of yTicks) {
    axes.append(svg("path", { class: "grid", d: `M0,${toY(at)}H${width}` }), svg("text", { x: -6, y: toY(at) + 4, "text-anchor": "end" }, label));
  }
  let occupied = -left;
  for (const [at, label] of ticksOf(chart.x, xLimits, width, 60)) {
    const half = (LETTER_WIDTH * label.length) / 2, x = Math.min(toX(at), box.clientWidth - left - half);
    if (x - half < occupied) continue;
    axes.append(svg("path", { class: "axis", d: `M${toX(at)},${height}v4` }), svg("text", { x, y: height + 17, "text-anchor": "middle" }, label));
    occupied = x + half;
  }
  axes.append(svg("path", { class: "axis", d: `M0,${height}H${width}` }));
  if (chart.x.label) axes.append(svg("text", { x: width / 2, y: height + 35, "text-anchor": "middle" }, chart.x.label));
  const plot = axes.appendChild(svg("svg", { width, height }, ...layers.flatMap((layer) => drawLayer(layer, toX, toY, width, height))));

  const picture = svg("svg", { viewBox: `0 0 ${box.clientWidth} ${chart.height}`, role: "img", "aria-label": chart.description }, axes);
  const frame = html("div", { class: "frame" }, picture);
  const keys = new Map(layers.filter((layer) => layer.label).map((layer) => [layer.label, layer]));
  const legend = keys.size > 1 ? [...keys].map(([label, layer]) => html("span", {}, swatch(layer), label)) : [];
  box.replaceChildren(html("div", { class: "legend" }, ...(chart.y.label ? [html("b", {}, chart.y.label)] : []), ...legend), frame);
  box.drawnWidth = box.clientWidth;
  addTooltip(frame, plot, chart, toX, left, height);
}

// A chart is drawn again whenever its width changes, as when it is unfolded or printed.
const redraw = (box) => box.drawnWidth !== box.clientWidth && drawChart(box);
const resizes = new ResizeObserver((entries) => requestAnimationFrame(() => entries.forEach(({ target }) => redraw(target))));
const redrawAll = () => document.querySelectorAll(".chart").forEach((box) => box.chart && redraw(box));

function showChart(box, chart) {
  box.chart = chart;
  drawChart(box);
  resizes.observe(box);
}

for (const box of document.querySelectorAll("[data-chart]")) showChart(box, JSON.parse(box.dataset.chart));

// Paper cannot be clicked, so what is folded away is opened for printing.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  for (const details of folded) details.open = true;
  redrawAll();
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
matchMedia("print").addEventListener("change", redrawAll);
