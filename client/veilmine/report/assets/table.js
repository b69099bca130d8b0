// A table to search, sort and tick. Only one page of rows is ever in the document.

const ROWS_IN_A_PAGE = 15;

// Gives `showRows`, by which a chart narrows the table to some of its rows.
function drawTable(root, spec, column) {
  const { noun } = spec;
  const fields = spec.fields.map((field) => ({ ...field, values: column(field.values) }));
  const names = spec.names === null ? fields[0].values : column(spec.names);
  const all = Array.from({ length: names.length }, (_, row) => row);
  const texts = fields.filter((field) => field.style === "text").map((field) => field.values);
  const matcher = searcher(all, texts, names);
  let ordered = all, found = all, chosen = null, first = 0;

  const ticks = spec.ticking && tickBoxes(root, spec, column(spec.ticking.lines), find);
  const search = element("input", {
    type: "search", placeholder: "Search", ariaLabel: `Search the ${noun}`, oninput: find,
  });
  const position = element("output");
  const back = button("Previous", () => turn(-1, back, next));
  const next = button("Next", () => turn(1, next, back));
  const showAll = button(`Show all ${noun}`, () => showRows(null));
  const choice = toolbar(element("span", {}, `Only the ${noun} of the dot you chose.`), showAll);
  const heads = fields.map((field) => {
    const sorter = button(field.title, () => sortBy(field, sorter.parentNode));
    sorter.title = field.hint;
    return element("th", { className: field.style, scope: "col", role: "columnheader" }, sorter);
  });
  // The roles are spelt out, as some browsers drop them from a table that is stacked.
  const head = element("tr", { role: "row" }, ...(ticks ? [ticks.head] : []), ...heads);
  const body = element("tbody");
  const table = element("table", { role: "table", ariaLabel: noun, tabIndex: -1 });
  table.append(element("thead", {}, head), body);

  function sortBy(field, sorted) {
    const isRising = sorted.ariaSort ? sorted.ariaSort === "descending" : field.style === "text";
    for (const other of heads) other.ariaSort = null;
    sorted.ariaSort = isRising ? "ascending" : "descending";
    const keys = (field.keys ??= sortKeys(field, all)), sign = isRising ? 1 : -1;
    ordered = [...all].sort(
      (a, b) => (keys[a] === null) - (keys[b] === null) || sign * (keys[a] - keys[b]),
    );
    find();
  }

  function find() {
    const matches = matcher(search.value);
    found = ordered.filter(
      (row) => (!chosen || chosen.has(row)) && (!ticks || ticks.admits(row)) && matches(row),
    );
    choice.hidden = !chosen;
    ticks?.setFound(found);
    showFrom(0);
  }

  function showFrom(start) {
    first = start;
    const rows = found.slice(first, first + ROWS_IN_A_PAGE);
    body.replaceChildren(...rows.map(tableRow));
    const [from, to, of] = [first + 1, first + rows.length, found.length].map(FORMATS.number);
    position.value = rows.length ? `${from} to ${to} of ${of} ${noun}` : `No ${noun} match`;
    back.disabled = first === 0;
    next.disabled = first + rows.length >= found.length;
    fit();
  }

  function tableRow(row) {
    const cells = fields.map(({ title, style, values }) => {
      const text = shown(values.at(row), style);
      const cell = element("td", { className: style, role: "cell" });
      cell.append(...(style === "text" ? named(text) : [text]));
      cell.dataset.title = title;
      return cell;
    });
    if (ticks) cells.unshift(ticks.cell(row, names.at(row)));
    return element("tr", { role: "row" }, ...cells);
  }

  function turn(pages, pressed, other) {
    showFrom(first + pages * ROWS_IN_A_PAGE);
    // A disabled button would drop the keyboard's place.
    if (pressed.disabled) other.focus({ preventScroll: true });
    body.rows[0].scrollIntoView({ block: "nearest" });
  }

  function showRows(rows) {
    [chosen, search.value] = [rows && new Set(rows), ""];
    ticks?.admitAll();
    find();
    root.scrollIntoView();
    table.focus({ preventScroll: true });
  }

  // Where the columns do not fit, each row becomes a block, so that none of its values is hidden.
  let neededWidth = 0;
  function fit() {
    if (root.clientWidth < neededWidth) return;
    root.classList.remove("stacked");
    neededWidth = table.offsetWidth > root.clientWidth ? table.offsetWidth : 0;
    root.classList.toggle("stacked", neededWidth > 0);
  }

  const isLong = all.length > ROWS_IN_A_PAGE || ticks;
  root.classList.toggle("short", !isLong);
  if (isLong) root.append(toolbar(search, ...(ticks?.tools ?? [])));
  root.append(...glossary(fields), choice, table);
  if (isLong) root.append(element("div", { className: "tools pager" }, position, back, next));
  find();
  onResize(root, fit);
  return { showRows };
}

// Each row's place in the order of a column. A missing number has none.
function sortKeys(field, rows) {
  const values = rows.map(field.values.at);
  if (field.style !== "text") return values;
  const distinct = [...new Set(values)].sort(new Intl.Collator("en", { numeric: true }).compare);
  const places = new Map(distinct.map((text, place) => [text, place]));
  return values.map((text) => places.get(text));
}

function glossary(fields) {
  const entries = fields
    .filter((field) => field.hint)
    .flatMap((field) => [element("dt", {}, field.title), element("dd", {}, field.hint)]);
  const summary = element("summary", {}, "What the columns mean");
  return entries.length ? [element("details", {}, summary, element("dl", {}, ...entries))] : [];
}
