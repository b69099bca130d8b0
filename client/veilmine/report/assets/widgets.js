// Draws the tables and charts under `root`, in the places that the macro `widget` left for them.
//
// `data` is what Python's `widget_data` gives, and by default the copy that came with the content.
// A frame calls this after it has put in new content, or fetched new data for the same places.
function drawWidgets(root, data = embeddedData(root)) {
  const column = (position) => columnOf(data.columns, position);
  const tables = new Map();
  for (const place of root.querySelectorAll("[data-widget]")) {
    const spec = data.specs[place.dataset.widget];
    if (!spec) continue;
    const widget = element("div", { className: spec.kind });
    place.replaceChildren(widget);
    if (spec.kind === "table") {
      tables.set(place.dataset.widget, drawTable(widget, spec, column));
    } else {
      const showRows = spec.table && ((rows) => tables.get(spec.table).showRows(rows));
      drawChart(widget, spec, column, showRows);
    }
  }
  root.querySelectorAll(".graph").forEach(watchGraph);
}

function embeddedData(root) {
  const holder = root.querySelector(".widget-data");
  return holder ? JSON.parse(holder.textContent) : { columns: [], specs: {} };
}

drawWidgets(document);
