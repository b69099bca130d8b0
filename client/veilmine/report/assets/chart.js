// Points and lines on a canvas, which stays quick with any number of them.

const COLOURS = ["#0b7a75", "#d9730d", "#5b54c9", "#b8336a", "#586a70"];
const RAMP = ["#b5d96b", "#7cc576", "#45ab80", "#1f8f85", "#1a7080", "#224f73", "#2a2c5c"];
const MARGIN = { left: 64, right: 20, top: 12, bottom: 48 };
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

function drawChart(root, spec, column) {
  const lines = spec.series.map((series, number) => pointsOf(series, number, column));
  // The darkest come last, so that they lie on top.
  const points = lines.flat().sort((a, b) => a.shade - b.shade);
  if (!points.length) return;
  const [xAxis, yAxis] = ["x", "y"].map((key) => axis(points.map((p) => p[key]), spec[key]));
  const canvas = element("canvas", { role: "img", ariaLabel: `${spec.y.title} by ${spec.x.title}` });
  const tip = element("div", { className: "tip", hidden: true });
  const legend = element("div", { className: "legend" });
  root.append(legend, canvas, tip);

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
    for (const x of xAxis.ticks) pen.fillText(tickText(x, spec.x), left(x), bottom + 14);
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

  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    let nearest = null, least = 20 ** 2;
    for (const point of points) {
      const distance = (point.left - offsetX) ** 2 + (point.top - offsetY) ** 2;
      if (distance <= least) [nearest, least] = [point, distance];
    }
    tip.hidden = !nearest;
    if (!nearest) return;
    const { series, row, shade } = nearest;
    const facts = ["x", "y"].map((k) => `${spec[k].title}: ${shown(nearest[k], spec[k].style)}`);
    if (shade !== null) facts.push(`${spec.shade_title}: ${shown(shade, "decimal")}`);
    const label = series.labels === null ? series.name : column(series.labels).at(row);
    tip.replaceChildren(element("b", {}, label), ...facts.map((fact) => element("div", {}, fact)));
    const fits = nearest.left + 12 + tip.offsetWidth < canvas.clientWidth;
    tip.style.left = `${Math.max(0, nearest.left + (fits ? 12 : -12 - tip.offsetWidth))}px`;
    tip.style.top = `${canvas.offsetTop + nearest.top + 12}px`;
  };
  new ResizeObserver(paint).observe(canvas);
}
