// The state that all views share, and the parts that plots are made of. The four scripts form one module.

const INK = "#1d232a", MUTED = "#55606b", SELECTED = "#d81b9a";
const byId = (id) => document.getElementById(id);
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);
const ordered = (a, b) => [Math.min(a, b), Math.max(a, b)];
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const within = (spans, i) => spans.some(([first, last]) => first <= i && i <= last);

function unpacked(id) {
  const packed = new Blob([bytes(byId(id).textContent)]);
  return new Response(packed.stream().pipeThrough(new DecompressionStream("gzip")));
}

const data = await unpacked("data").json();
const length = data.sequence.length;
const residueName = (i) => data.sequence[i] + data.residues[i];

// `pointed` and `selected` are lists of [first, last] residue indices.
const state = { model: 0, colouring: 0, sticks: false, others: false, start: true, pointed: [], selected: [] };
const changes = new EventTarget();

function set(name, value) {
  if (JSON.stringify(state[name]) === JSON.stringify(value)) return;
  state[name] = value;
  changes.dispatchEvent(new Event(name));
}

function watch(names, listener) {
  for (const name of names) changes.addEventListener(name, listener);
}

function residueColour(i, model = state.model) {
  const { keys, models } = data.colourings[state.colouring];
  if (!models) return rainbow(i / Math.max(length - 1, 1));
  return keys[models[model][i]][0];
}

function rainbow(share) {
  const channel = (shift) => {
    const k = (shift + 4 * (1 - share)) % 6;
    return Math.round(225 - 175 * clamp(Math.min(k, 4 - k), 0, 1)).toString(16);
  };
  return `#${channel(5)}${channel(3)}${channel(1)}`;
}

function html(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function shape(parent, tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function showKeys(parent, keys) {
  for (const [colour, text] of keys) {
    const key = html(parent, "span");
    html(key, "i").style.background = colour;
    key.append(text);
  }
}

function tip(event, text) {
  const box = Object.assign(byId("tip"), { hidden: !text, textContent: text });
  box.style.left = "0";
  box.style.left = `${clamp(event.clientX + 12, 0, innerWidth - box.offsetWidth - 20)}px`;
  box.style.top = `${event.clientY - 34}px`;
}

function roundNumbers(low, high, most, least = 0) {
  const rough = Math.max((high - low) / most, least, 1e-6), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough), found = [];
  for (let k = Math.ceil(low / step); k * step <= high; k++) found.push(Number((k * step).toPrecision(8)));
  return found;
}

const numberTicks = (low, high, most) => roundNumbers(low, high, most).map((x) => [x, x]);

// Round numbers of the author's, at their indices.
function residueTicks(most) {
  const numbers = data.residues.map((name) => parseInt(name));
  const ticks = roundNumbers(Math.min(...numbers), Math.max(...numbers), most, 1);
  return ticks.map((x) => [numbers.indexOf(x) + 0.5, x]).filter(([place]) => place > 0);
}

// Axes in an SVG as wide as the holder. `x` and `y` have a `range`, `ticks` and a `title`.
function frame(holder, height, x, y, { below = 0, left = 62, widest = Infinity } = {}) {
  const width = clamp(holder.clientWidth, 200, widest), right = width - 14, top = 8;
  const bottom = top + (height ?? right - left);
  const svg = shape(holder, "svg", { width, height: bottom + below + 40, fill: MUTED });
  const scale = ([low, high], from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);
  const across = scale(x.range, left, right), up = scale(y.range, bottom, top);
  const middle = { "text-anchor": "middle" };
  for (const [value, text] of x.ticks) {
    shape(svg, "path", { d: `M${across(value)} ${bottom + below}v4`, stroke: MUTED });
    shape(svg, "text", { x: across(value), y: bottom + below + 17, ...middle }, text);
  }
  for (const [value, text] of y.ticks) {
    shape(svg, "path", { d: `M${left} ${up(value)}h-4`, stroke: MUTED });
    shape(svg, "text", { x: left - 7, y: up(value) + 4, "text-anchor": "end" }, text);
  }
  shape(svg, "text", { x: (left + right) / 2, y: bottom + below + 34, ...middle }, x.title);
  shape(svg, "text", { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)`, ...middle }, y.title);
  const box = (parent, [x1, x2], [y1, y2], style) => shape(parent, "rect", {
    x: across(x1), width: across(x2) - across(x1), y: Math.min(up(y1), up(y2)), height: Math.abs(up(y2) - up(y1)), ...style,
  });
  box(svg, x.range, y.range, { fill: "none", stroke: "#c5ccd4" });
  const valuesAt = (event) => {
    const corner = svg.getBoundingClientRect();
    return [
      scale([left, right], ...x.range)(event.clientX - corner.left),
      scale([bottom, top], ...y.range)(event.clientY - corner.top),
    ];
  };
  return { svg, across, up, box, valuesAt, left, right, top, bottom };
}

// `residuesAt` gives one index for each axis. Moving points at them; a click or a drag selects.
function followPointer(node, residuesAt, describe) {
  let anchor = null;
  const spans = (here) => here.map((i, axis) => ordered(i, anchor?.[axis] ?? i));
  node.onpointerdown = (event) => {
    anchor = residuesAt(event);
    node.setPointerCapture(event.pointerId);
  };
  node.onpointermove = (event) => {
    const here = residuesAt(event);
    set("pointed", spans(here));
    tip(event, here.length ? describe(...here) : "");
  };
  node.onpointerup = (event) => {
    const chosen = spans(residuesAt(event));
    if (anchor) set("selected", String(chosen) === String(state.selected) ? [] : chosen);
    anchor = null;
  };
  node.onpointerleave = node.onpointercancel = (event) => {
    anchor = null;
    set("pointed", []);
    tip(event, "");
  };
}
