// Lets a pointer, a finger or the arrow keys read a graph. Its SVG comes from the macro `graph`.

// Any smaller, and the labels could not be read. A wider drawing scrolls.
const LEAST_SCALE = 0.85;

function watchGraph(root) {
  const tip = root.querySelector(".tip");
  const parts = [...root.querySelectorAll(".edge, .node")];
  let current = null;

  function show(part) {
    current = part;
    const { name, source, target, hint } = part?.dataset ?? {};
    for (const edge of root.querySelectorAll(".edge")) {
      const isOwn = edge === part || [edge.dataset.source, edge.dataset.target].includes(name);
      edge.classList.toggle("faded", Boolean(part) && !isOwn);
    }
    tip.hidden = !part;
    if (!part) return;
    const title = name ?? `${source} \u2192 ${target}`;
    tip.replaceChildren(element("b", {}, ...named(title)), element("div", {}, hint ?? ""));
    const label = part.querySelector("rect, text").getBoundingClientRect();
    placeTip(tip, label.left + label.width / 2, label.bottom);
  }

  // The whole graph is one stop of the Tab key.
  const setStop = (stop) => parts.forEach((part) => (part.tabIndex = part === stop ? 0 : -1));
  parts.forEach((part, at) => {
    part.onpointerenter = ({ pointerType }) => pointerType === "mouse" && show(part);
    part.onpointerleave = ({ pointerType }) => pointerType === "mouse" && show(null);
    part.onclick = () => part.focus({ preventScroll: true });
    part.onfocus = () => {
      setStop(part);
      show(part);
    };
    part.onblur = () => show(null);
    part.onkeydown = (event) => {
      if (event.key === "Escape") show(null);
      if (!(event.key in KEY_STEPS)) return;
      event.preventDefault();
      const next = parts.at((at + KEY_STEPS[event.key]) % parts.length);
      next.querySelector("rect, text").scrollIntoView({ block: "nearest", inline: "nearest" });
      next.focus({ preventScroll: true });
    };
  });
  setStop(parts[0]);

  for (const scroller of root.querySelectorAll(".scroll")) {
    const [svg, advice] = [scroller.firstElementChild, scroller.previousElementSibling];
    svg.style.minWidth = `${svg.viewBox.baseVal.width * LEAST_SCALE}px`;
    scroller.onscroll = () => show(current);
    onResize(scroller, () => (advice.hidden = scroller.scrollWidth <= scroller.clientWidth));
  }
}
