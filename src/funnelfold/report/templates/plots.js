// Each kind of plot draws itself into a holder, and may return a function that marks residues on it.

const LANE = 17, MET = "#0060b0", VIOLATED = "#e04b00";
const residueAt = (place) => clamp(Math.floor(place), 0, length - 1);
const ofModel = (line) => line.models[state.model] ?? line.models[0];
const residueAxis = (holder, title) => ({ range: [0, length], ticks: residueTicks(holder.clientWidth / 70), title });

function marker(svg, draw) {
  const layer = shape(svg, "g", { "pointer-events": "none" });
  return () => {
    layer.replaceChildren();
    draw(layer, state.selected, { fill: SELECTED, "fill-opacity": 0.13, stroke: SELECTED });
    draw(layer, state.pointed, { fill: INK, "fill-opacity": 0.15, stroke: INK, "stroke-opacity": 0.5 });
  };
}

function track(holder, plot) {
  const lanes = plot.lanes.filter((lane) => lane.spans.length);
  const top = plot.top ?? Math.max(1, 1.08 * Math.max(...plot.lines.flatMap(ofModel)));
  const y = { range: [0, top], ticks: numberTicks(0, top, 5), title: plot.axis };
  const axes = frame(holder, 190, residueAxis(holder, "Residue"), y, { below: LANE * lanes.length + 4 });
  const { svg, across, up, box } = axes;
  if (plot.banded) data.bands.forEach(([lowest, fill], k) => {
    box(svg, [0, length], [lowest, data.bands[k - 1]?.[0] ?? top], { fill, opacity: 0.17 });
  });
  const draw = (values, stroke, width) => shape(svg, "polyline", {
    points: values.map((value, i) => `${across(i + 0.5).toFixed(1)},${up(value).toFixed(1)}`).join(" "),
    fill: "none", stroke, "stroke-width": width, "stroke-linejoin": "round",
  });
  if (plot.banded) for (const values of plot.lines[0].models) draw(values, "#9aa3ad", 0.6);
  for (const line of plot.lines) draw(ofModel(line), line.colour, length > 600 ? 1 : 1.8);
  lanes.forEach(({ name, spans }, row) => {
    const y = axes.bottom + 5 + LANE * row;
    shape(svg, "text", { x: axes.left - 6, y: y + 11, "text-anchor": "end", "font-size": 11 }, name);
    for (const [first, last, fill, text] of spans) {
      const x = across(first), width = across(last + 1) - x;
      shape(svg, "rect", { x, y, width, height: LANE - 3, rx: 2, fill });
      const style = { x: x + width / 2, y: y + 11, "text-anchor": "middle", fill: "#fff", "font-size": 10 };
      if (width > 6.2 * text.length + 4) shape(svg, "text", style, text);
    }
  });
  if (plot.lines.length > 1) showKeys(html(holder, "div", { className: "keys" }), plot.lines.map((x) => [x.colour, x.name]));
  followPointer(svg, (event) => [residueAt(axes.valuesAt(event)[0])], (i) => describeResidue(i, plot));
  return marker(svg, (layer, spans, style) => {
    for (const [first, last] of spans) box(layer, [first, last + 1], [0, top], style);
  });
}

function describeResidue(i, plot = data.plots.track) {
  const values = plot.lines.map((line) => `${line.name} ${ofModel(line)[i]}${plot.banded ? "" : " Å"}`);
  const spans = plot.lanes.flatMap((lane) => lane.spans).filter((span) => within([span], i));
  return [residueName(i), ...values, ...spans.map((span) => span[3])].join(" · ");
}

// `shade` gives a cell's red, green and blue, and `describe` its text, from its share and its side of the diagonal.
function pairMap(holder, plot, titles, shade, describe, keys) {
  const x = residueAxis(holder, titles[0]), y = { ...x, range: [length, 0], title: titles[1] };
  const canvas = html(holder, "canvas"), axes = frame(holder, null, x, y, { left: 54, widest: 520 });
  const cells = bytes(plot.cells), side = Math.sqrt(cells.length), image = new ImageData(side, side);
  cells.forEach((cell, k) => image.data.set([...shade(cell / 255, k % side > k / side), 255], 4 * k));
  Object.assign(canvas, { width: side, height: side }).getContext("2d").putImageData(image, 0, 0);
  const size = `${axes.across(side * plot.step) - axes.left}px`;
  Object.assign(canvas.style, { left: `${axes.left}px`, top: `${axes.top}px`, width: size, height: size });
  if (side > axes.right - axes.left) canvas.style.imageRendering = "auto"; // or whole rows would vanish
  for (const [i, j, met] of plot.marks ?? []) {
    const place = { cx: axes.across(i + 0.5), cy: axes.up(j + 0.5), r: 4 };
    shape(axes.svg, "circle", { ...place, fill: met ? MET : VIOLATED, stroke: "#fff" });
  }
  showKeys(html(holder, "div", { className: "keys" }), keys);
  followPointer(axes.svg, (event) => axes.valuesAt(event).map(residueAt), (j, i) => {
    const [row, column] = [i, j].map((k) => Math.floor(k / plot.step));
    return `${residueName(i)}, ${residueName(j)}: ${describe(cells[row * side + column] / 255, column > row)}`;
  });
  return marker(axes.svg, (layer, spans, style) => {
    const blocks = spans.length === 2 ? [spans] : spans.map((span) => [span, span]);
    for (const [[x1, x2], [y1, y2]] of blocks) axes.box(layer, [x1, x2 + 1], [y1, y2 + 1], style);
  });
}

const towards = (colour, share) => colour.map((channel) => 255 + (channel - 255) * share);

function errors(holder, plot) {
  const shade = (share) => towards([0, 88, 38], (1 - share) ** 1.5);
  const keys = [0, 5, 10, 20].map((error) => [`rgb(${shade(error / plot.top)})`, `${error} Å`]);
  const describe = (share) => `${(share * plot.top).toFixed(1)} Å`;
  return pairMap(holder, plot, ["Scored residue", "Aligned residue"], shade, describe, keys);
}

function contacts(holder, plot) {
  const shade = (share, above) => (above ? towards([0, 70, 140], share ** 0.7) : towards([120, 128, 138], share));
  const describe = (share, above) => (above && !data.start ? `probability ${share.toFixed(2)}` : share ? "contact" : "no contact");
  const keys = [[`rgb(${shade(1, true)})`, data.start ? "In the start" : "Predicted"], [`rgb(${shade(1, false)})`, "In model 1"]];
  if (plot.marks.length) keys.push([MET, "Your restraint, met"], [VIOLATED, "Violated"]);
  return pairMap(holder, plot, ["Residue", "Residue"], shade, describe, keys);
}

function cloud(holder, plot) {
  const energies = plot.points.map((point) => point.y), [low, high] = [Math.min(...energies), Math.max(...energies)];
  const margin = 0.08 * (high - low) || 1, furthest = 1.08 * Math.max(1, ...plot.points.map((point) => point.x));
  const x = { range: [-furthest / 25, furthest], ticks: numberTicks(0, furthest, 6), title: "CA RMSD to model 1, Å" };
  const y = { range: [low - margin, high + margin], ticks: numberTicks(low - margin, high + margin, 6), title: plot.axis };
  const { svg, across, up } = frame(holder, 230, x, y, { left: 30 + 7.5 * Math.max(...y.ticks.map(([value]) => String(value).length)) });
  for (const point of plot.points) {
    const isModel = "model" in point, fill = point.model === state.model ? MET : point.colour;
    const mark = shape(svg, "g", { transform: `translate(${across(point.x)} ${up(point.y)})` });
    const r = isModel ? 9 : plot.points.length > 200 ? 2.5 : 4.5;
    shape(mark, "circle", point.ring ? { r, fill: "#fff0", stroke: "#8a939d" } : { r, fill, stroke: "#fff", "stroke-width": 0.6 });
    if (isModel) shape(mark, "text", { y: 4, fill: "#fff", "text-anchor": "middle", cursor: "pointer" }, point.model + 1);
    if (isModel) mark.onclick = () => set("model", point.model);
    mark.onpointermove = (event) => tip(event, `${point.text}: ${point.x} Å, energy ${point.y}`);
    mark.onpointerleave = (event) => tip(event, "");
  }
}

function showPlot(holder, plot) {
  let mark, width;
  const draw = () => {
    holder.replaceChildren();
    width = holder.clientWidth;
    mark = { track, errors, contacts, cloud }[plot.kind](holder, plot);
    mark?.();
  };
  draw();
  addEventListener("resize", () => holder.clientWidth !== width && draw());
  if (!plot.cells) watch(["model"], draw);
  watch(["pointed", "selected"], () => mark?.());
}
