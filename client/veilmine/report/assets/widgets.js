for (const root of document.querySelectorAll("[data-widget]")) {
  const spec = data.widgets[root.dataset.widget];
  ({ table: drawTable, chart: drawChart })[spec.kind](root, spec);
}

// Pointing at a node of a graph leaves only its own arrows clear.
for (const node of document.querySelectorAll(".node")) {
  const fadeOthers = (isOn) => {
    for (const edge of node.parentNode.querySelectorAll(".edge")) {
      const isOwn = [edge.dataset.source, edge.dataset.target].includes(node.dataset.name);
      edge.classList.toggle("faded", isOn && !isOwn);
    }
  };
  node.onpointerenter = () => fadeOthers(true);
  node.onpointerleave = () => fadeOthers(false);
}
