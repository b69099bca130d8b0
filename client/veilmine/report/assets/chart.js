// Points and lines on a canvas, which stays quick with any number of them.

const COLOURS = ["#0b7a75", "#d9730d", "#5b54c9", "#b8336a", "#586a70"];
const RAMP = ["#b5d96b", "#7cc576", "#45ab80", "#1f8f85", "#1a7080", "#224f73", "#2a2c5c"];
const MARGIN = { left: 64, right: 20, top: 12, bottom: 48 };
// In pixels: how near a point the pointer must be, and how near another point partly covers it.
const [REACH, OVERLAP] = [22, 4];
const TICK_FORMATS = {
  percent: numberFormat({ style: "percent", maximumSignificantDigits: 6 }),
  other: numberFormat({ maximumSignificantDigits: 9 }),
};

const extent = (values) =>
  values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);

// Round values within the range, and each value's share of the axis.
function axis(values, { log, from_zero: fromZero }) {
  const warp = log ? Math.log10 : (value) => value;
  let [low, high] = extent(fromZero ? [...extent(values), 0] : values).map(warp);
  const room = (high - low || Math.abs(high) || 1) * 0.04;
  [low, high] = [fromZero && low === 0 ? 0 : low - room, high + room];
  let ticks = [];
  for (let power = Math.floor(low); log && power <= high; power++) {
    ticks.push(...(high - low > 3 ? [1] : [1, 2, 5]).map((digit) => digit * 10 ** power));
  }
  ticks = ticks.filter((tick) => warp(tick) >= low && warp(tick) <= high);
  if (ticks.length < 3) {
    const [from, to] = log ? [10 ** low, 10 ** high] : [low, high];
    const unit = 10 ** Math.floor(Math.log10((to - from) / 6));
    const step = unit * [1, 2, 5, 10].find((digit) => digit * unit * 7 >= to - from);
    ticks = [];
    for (let n = Math.ceil(from / step); n * step <= to; n++) ticks.push(n * step + 0);
  }
  return { ticks, share: (value) => (warp(value) - low) / (high - low) };
}

function pointsOf(series, number, column) {
  const [x, y] = [column(series.x), column(series.y)];
  const shades = series.shades === null ? null : column(series.shades);
  const colour = COLOURS[number % COLOURS.length];
  return Array.from({ length: x.length }, (_, row) => (
    { series, row, colour, x: x.at(row), y: y.at(row), shade: shades?.at(row) ?? null }
  )).filter((point) => point.x !== null && point.y !== null);
}

function legendKey(background, className, before, after) {
  const swatch = element("i", { className });
  swatch.style.background = background;
  return element("span", {}, before, swatch, after);
}

// `showRows` narrows the table that lists the points, if there is one.
function drawChart(root, spec, column, showRows) {
  const lines = spec.series.map((series, number) => pointsOf(series, number, column));
  // The darkest come last, so that they lie on top.
  const points = lines.flat().sort((a, b) => a.shade - b.shade);
  if (!points.length) return;
  const [xAxis, yAxis] = ["x", "y"].map((key) => axis(points.map((p) => p[key]), spec[key]));
  const canvas = element("canvas", {
    role: "application", tabIndex: 0, ariaLabel: `Chart of ${spec.y.title} by ${spec.x.title}`,
  });
  const legend = element("div", { className: "legend" });
  root.append(legend, canvas);

  for (const [first] of lines) {
    if (first?.series.name) legend.append(legendKey(first.colour, "", "", first.series.name));
  }
  const shaded = points.filter((point) => point.shade > 0);
  if (shaded.length) {
    const [low, high] = extent(shaded.map((point) => point.shade));
    for (const point of shaded) {
      const share = high > low ? Math.log(point.shade / low) / Math.log(high / low) : 0.5;
      point.colour = RAMP[Math.round(share * (RAMP.length - 1))];
    }
    const [from, to] = [low, high].map(FORMATS.decimal);
    const ramp = `linear-gradient(to right, ${RAMP})`;
    legend.append(legendKey(ramp, "ramp", `${spec.shade_title} ${from}`, to));
  }

  function paint() {
    const { clientWidth: width, clientHeight: height } = canvas, scale = devicePixelRatio;
    Object.assign(canvas, { width: width * scale, height: height * scale });
    const pen = canvas.getContext("2d");
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    const left = (x) => MARGIN.left + xAxis.share(x) * (right - MARGIN.left);
    const top = (y) => bottom - yAxis.share(y) * (bottom - MARGIN.top);
    const tickText = (tick, { style }) => (TICK_FORMATS[style] ?? TICK_FORMATS.other)(tick);
    pen.scale(scale, scale);
    pen.font = `13px ${getComputedStyle(root).fontFamily}`;
    Object.assign(pen, { textBaseline: "middle", textAlign: "right", fillStyle: "#e6ebec" });
    for (const y of yAxis.ticks) pen.fillRect(MARGIN.left, top(y) | 0, right - MARGIN.left, 1);
    for (const x of xAxis.ticks) pen.fillRect(left(x) | 0, MARGIN.top, 1, bottom - MARGIN.top);
    pen.fillStyle = "#586a70";
    for (const y of yAxis.ticks) pen.fillText(tickText(y, spec.y), MARGIN.left - 8, top(y));
    pen.textAlign = "center";
    // On a narrow chart, a label that would touch the one before it is left out.
    let taken = -Infinity;
    for (const x of xAxis.ticks) {
      const text = tickText(x, spec.x), half = pen.measureText(text).width / 2;
      if (left(x) - half < taken + 6) continue;
      pen.fillText(text, left(x), bottom + 14);
      taken = left(x) + half;
    }
    pen.fillText(spec.x.title, (MARGIN.left + right) / 2, height - 9);
    pen.rotate(-Math.PI / 2);
    pen.fillText(spec.y.title, -(MARGIN.top + bottom) / 2, 8);
    pen.rotate(Math.PI / 2);

    for (const point of points) [point.left, point.top] = [left(point.x), top(point.y)];
    for (const line of lines.filter(([first]) => first?.series.joined)) {
      Object.assign(pen, { strokeStyle: line[0].colour, lineWidth: 2 }).beginPath();
      for (const point of line) pen.lineTo(point.left, point.top);
      pen.stroke();
    }
    const radius = points.length > 3000 ? 2 : points.length > 300 ? 3 : 4.5;
    const painted = new Set();
    pen.globalAlpha = 0.85;
    for (const point of points) {
      // Many points share a pixel, and one of each colour is enough there.
      const spot = `${point.left | 0} ${point.top | 0} ${point.colour}`;
      if (painted.has(spot)) continue;
      painted.add(spot);
      pen.fillStyle = point.colour;
      pen.beginPath();
      pen.arc(point.left, point.top, radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  new ResizeObserver(paint).observe(canvas);
  watchChart(canvas, points, spec, column, showRows);
}

// Lets a pointer, a finger or the arrow keys read the points, and lead on to their rows.
function watchChart(canvas, points, spec, column, showRows) {
  const ring = element("i", { className: "ring", hidden: true });
  const tip = element("div", { className: "tip", role: "status", hidden: true });
  const help = showRows
    ? "Choose a dot to list it in the table, with any under it. The arrow keys and Enter work too."
    : "Point at a dot or tap it for its values. The arrow keys work too.";
  canvas.after(ring, tip, element("p", { className: "help" }, help));
  const nameOf = ({ series, row }) =>
    named(series.labels === null ? series.name : column(series.labels).at(row));
  const distance = (point, left, top) => Math.hypot(point.left - left, point.top - top);
  const around = ({ left, top }) => points.filter((each) => distance(each, left, top) <= OVERLAP);
  const choose = () => current && showRows?.(around(current).map((point) => point.row));
  const orders = {};
  let current = null, isMouse = true;

  function nearest({ offsetX, offsetY }) {
    let found = null, least = REACH;
    for (const point of points) {
      const away = distance(point, offsetX, offsetY);
      if (away <= least) [found, least] = [point, away];
    }
    return found;
  }

  function show(point, ...extras) {
    current = point;
    tip.hidden = ring.hidden = !point;
    if (!point) return;
    const facts = ["x", "y"].map((k) => `${spec[k].title}: ${shown(point[k], spec[k].style)}`);
    if (point.shade !== null) facts.push(`${spec.shade_title}: ${shown(point.shade, "decimal")}`);
    const others = around(point).filter((each) => each !== point);
    const more = others.length > 1 ? `, and ${FORMATS.number(others.length - 1)} more` : "";
    const also = others
      .slice(0, 1)
      .map((other) => element("small", {}, "Also here: ", ...nameOf(other), more));
    const lines = facts.map((fact) => element("div", {}, fact));
    tip.replaceChildren(element("b", {}, ...nameOf(point)), ...lines, ...also, ...extras);
    ring.style.left = `${point.left}px`;
    ring.style.top = `${canvas.offsetTop + point.top}px`;
    const frame = canvas.getBoundingClientRect();
    placeTip(tip, frame.left + point.left, frame.top + point.top);
  }

  // The next spot along an axis. Points on the same spot are shown together.
  function step(along, across, by) {
    orders[along] ??= [...points].sort((a, b) => a[along] - b[along] || a[across] - b[across]);
    let at = Math.max(0, orders[along].indexOf(current));
    const isSame = (point) => point && point.x === current?.x && point.y === current.y;
    while (isSame(orders[along][at])) at += by;
    show(orders[along][at] ?? current);
  }

  canvas.onpointerdown = ({ pointerType }) => (isMouse = pointerType === "mouse");
  canvas.onpointermove = (event) => event.pointerType === "mouse" && show(nearest(event));
  canvas.onpointerleave = ({ pointerType }) => pointerType === "mouse" && show(null);
  // A finger cannot hover, so its tap shows the values, with a button to go on.
  canvas.onclick = (event) => {
    show(nearest(event), ...(showRows && !isMouse ? [button("Show in the table", choose)] : []));
    if (isMouse) choose();
  };
  canvas.onblur = () => show(null);
  // The canvas keeps the focus, or the button would vanish before its click.
  tip.onmousedown = (event) => event.preventDefault();
  canvas.onkeydown = (event) => {
    const by = KEY_STEPS[event.key];
    if (event.key === "Enter") choose();
    if (event.key === "Escape") show(null);
    if (!by) return;
    event.preventDefault();
    if (["ArrowLeft", "ArrowRight"].includes(event.key)) step("x", "y", by);
    else step("y", "x", -by);
  };
}
