// The table of series and the charts of their backtests, from the data of html/series.py.

const ROWS_AT_ONCE = 50;
const MAX_READABLE_STEPS = 800;

// Every origin of a series, as { cutoff, first, last, index }, with positions in its values.
const originsOf = (data, series) =>
  series.cutoffs.map((cutoff, index) => ({ index, cutoff, first: cutoff + data.gap + 1, last: cutoff + data.gap + data.horizon }));

// The latest origins whose forecasts do not overlap.
const spacedApart = (origins) =>
  origins.reduceRight((kept, origin) => (!kept.length || origin.last < kept[0].first ? [origin, ...kept] : kept), []);

// The choices of origins to draw, by label. The first is the default: as many as can be read.
function originChoices(origins, label) {
  const spaced = spacedApart(origins), span = spaced.at(-1).last - spaced[0].first + 1;
  const covered = spaced.length * (spaced[0].last - spaced[0].first + 1);
  const together = [];
  if (spaced.length > 1 && spaced.length < origins.length) together.push([`${spaced.length} that do not overlap`, spaced]);
  if (origins.length > 1) together.push([`all ${origins.length}`, origins]);
  const alone = origins.map((origin) => [label(origin), [origin]]).reverse();
  const readable = spaced.length > 1 && span <= MAX_READABLE_STEPS && (covered >= span / 2 || span <= 120);
  return new Map(readable ? [...together, ...alone] : [alone[0], ...together, ...alone.slice(1)]);
}

function backtestChart(data, series, times, { title, models, intervalsOf, origins, wholeHistory }) {
  const x = { kind: data.dated ? "time" : "integer" };
  const first = origins[0].cutoff, last = origins.at(-1).last, span = last - first;
  const context = Math.ceil(Math.max(span / 2, Math.min(data.season, 12), 8));
  const shown = (values) => (wholeHistory ? values : values.slice(Math.max(first + 1 - context, 0), last + 1));
  const actuals = { kind: "line", x: shown(times), y: shown(series.y), colour: "var(--ink)", label: "actual" };
  const bands = [], lines = [];
  for (const origin of origins) {
    const steps = times.slice(origin.first, origin.last + 1);
    const from = origins.length > 1 ? `, from ${formatPosition(x, times[origin.cutoff])}` : "";
    for (const model of models) {
      const { name, colour, dashed } = data.models[model], [point, ...bounds] = series.forecasts[model][origin.index] ?? [];
      if (!point) continue;
      const size = model === models[0] && origins.length < 12 ? 2.2 : 1.4;
      lines.unshift({ kind: "line", x: steps, y: point, colour, dashed, size, label: name, detail: name + from });
      if (model !== intervalsOf || !bounds.length) continue;
      data.intervals.forEach((label, index) => bands.push({ kind: "band", x: steps, y: bounds[2 * index], upper: bounds[2 * index + 1], colour, label }));
    }
  }
  // The scale holds the actuals, and the forecasts that are near them. A wild forecast runs off it.
  const [low, high] = extent(actuals.y), [least, most] = extent(series.y), room = most - least || Math.abs(most) || 1;
  const drawn = [...lines, ...bands].flatMap((layer) => [...layer.y, ...(layer.upper ?? [])]);
  const near = drawn.map((value) => (value == null ? null : Math.min(Math.max(value, least - room), most + room)));
  const cutoffs = { kind: "vertical", x: origins.length <= 30 ? origins.map(({ cutoff }) => times[cutoff]) : [], colour: "var(--faint)", dashed: true };
  return {
    description: `${title}: actuals and backtest forecasts`,
    layers: [cutoffs, ...bands, actuals, ...lines],
    x: { ...x, limits: [actuals.x[0], actuals.x.at(-1)] },
    y: { label: data.valueName, limits: extent([...(low <= high ? [low, high] : []), ...near]) },
    height: 320,
    runsOff: drawn.some((value, index) => value !== near[index]),
  };
}

// Wires up a .viewer, and returns the function that shows a series in it.
function viewer(box, data) {
  const part = (name) => box.querySelector(`[data-part=${name}]`);
  const options = (select, entries) => {
    const chosen = select.value;
    select.replaceChildren(...entries.map(([value, text]) => html("option", { value }, text)));
    if (entries.some(([value]) => `${value}` === chosen)) select.value = chosen;
  };
  const boxes = data.models.map((model) => {
    const input = html("input", { type: "checkbox", style: `accent-color:${model.colour}` });
    input.checked = model.shown;
    part("models").append(html("label", {}, input, model.name));
    return input;
  });
  let series, title, times, choices;

  function draw() {
    const models = boxes.flatMap((input, model) => (input.checked ? model : []));
    options(part("intervals"), [...models.map((model) => [model, data.models[model].name]), [-1, "none"]]);
    const origins = choices.get(part("origins").value);
    const chart = backtestChart(data, series, times, {
      title, models, origins, intervalsOf: +part("intervals").value, wholeHistory: part("history").checked,
    });
    showChart(box.querySelector(".chart"), chart);
    const failed = models.filter((model) => origins.some(({ index }) => !series.forecasts[model][index]));
    part("note").textContent = [
      ...failed.map((model) => `${data.models[model].name} has no forecast from some of these origins; the seasonal naive was scored there.`),
      chart.runsOff ? "Some forecasts or intervals run off the scale." : "",
      series.note,
    ].join(" ");
  }
  box.onchange = draw;
  part("intervals").parentNode.hidden = !data.intervals.length;

  return (next, name) => {
    [series, title] = [next, name];
    part("title").textContent = name;
    part("drawn").hidden = !series;
    part("absent").hidden = !!series;
    if (!series) return;
    let time = 0;
    times = data.clocks[series.clock].map((step) => (time += step)).slice(-series.y.length);
    choices = originChoices(originsOf(data, series), ({ cutoff }) => formatPosition({ kind: data.dated && "time" }, times[cutoff]));
    options(part("origins"), [...choices.keys()].map((label) => [label, label]));
    draw();
  };
}

// Wires up the table of series. Choosing a row calls `show(row)`.
function seriesTable(section, columns, show) {
  const table = section.querySelector("table"), body = table.tBodies[0], scroller = table.parentNode;
  const search = section.querySelector("[type=search]");
  const valueAt = (column, row) => (column.labels ? column.labels[column.values[row]] : column.values[row]) ?? null;
  const cellText = ({ format, decimals }, value) => {
    if (value == null) return "–";
    if (!format) return value;
    const fixed = { minimumFractionDigits: decimals, maximumFractionDigits: decimals, signDisplay: format === "signed" ? "exceptZero" : "negative" };
    const plain = decimals <= 8 && Math.abs(value) < 1e12;
    return (plain ? value.toLocaleString("en", fixed) : formatNumber(value, 4)) + (format === "number" ? "" : "%");
  };
  const ids = columns[0].values, share = columns.find((column) => column.isShare);
  const order = ids.map((_, row) => row).sort((a, b) => compare(share.values[a], share.values[b], -1));
  const textColumns = columns.filter((column) => column === columns[0] || column.filter);
  const searchable = ids.map((_, row) => textColumns.map((column) => valueAt(column, row)).join("\n").toLowerCase());
  const filters = columns.filter((column) => column.filter).map((column) => {
    const choices = column.labels.map((label, code) => html("option", { value: code }, label));
    const select = html("select", {}, html("option", { value: "" }, "all"), ...choices);
    section.querySelector(".filters").append(html("label", {}, column.heading, select));
    return [select, column];
  });
  const visible = columns.filter((column) => !column.hidden);
  let matches, chosen;

  function choose(row) {
    chosen = row;
    for (const line of body.rows) line.classList.toggle("best", line.row === row);
    show(row);
  }
  function addRows() {
    for (const row of matches.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE)) {
      const [, ...cells] = visible.map((column) => html("td", { class: column.format ? "num" : "text" }, cellText(column, valueAt(column, row))));
      const name = html("th", { class: "name", scope: "row" }, html("button", { type: "button" }, ids[row]));
      body.appendChild(html("tr", { class: row === chosen ? "best" : "" }, name, ...cells)).row = row;
    }
  }
  function update() {
    const wanted = search.value.trim().toLowerCase(), words = wanted.split(/\s+/);
    const active = filters.filter(([select]) => select.value).map(([select, column]) => [+select.value, column]);
    matches = order.filter((row) => words.every((word) => searchable[row].includes(word)) && active.every(([code, column]) => column.values[row] === code));
    const exact = matches.findIndex((row) => ids[row].toLowerCase() === wanted);
    if (exact > 0) matches.unshift(...matches.splice(exact, 1));
    const total = matches.reduce((sum, row) => sum + (share.values[row] ?? 0), 0);
    section.querySelector("output").textContent = `${matches.length.toLocaleString("en")} series, ${Math.min(total, 100).toFixed(1)}% of the error`;
    body.replaceChildren();
    scroller.scrollTop = 0;
    addRows();
    if (matches.length) choose(matches[0]);
  }

  sortByHeadings(table, (index, sign) => {
    order.sort((a, b) => compare(valueAt(visible[index], a), valueAt(visible[index], b), sign));
    update();
  });
  section.querySelector(".filters").oninput = update;
  scroller.onscroll = () => scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight && addRows();
  body.onclick = ({ target }) => {
    choose(target.closest("tr").row);
    section.querySelector(".viewer").scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  update();
}

for (const section of document.querySelectorAll(".backtests")) {
  const data = JSON.parse(section.querySelector("script").textContent);
  const show = viewer(section.querySelector(".viewer"), data);
  if (data.columns) seriesTable(section, data.columns, (row) => show(data.series[row], `${data.columns[0].heading}: ${data.columns[0].values[row]}`));
  else show(data.series[0], data.title);
}
