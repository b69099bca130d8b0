// A table to search, sort and tick. Only one page of rows is ever in the document.

const ROWS_IN_A_PAGE = 15;

const searchKey = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// Each row's place in the order of a column. A missing number has none.
function sortKeys(field, rows) {
  const values = rows.map(field.values.at);
  if (field.style !== "text") return values;
  const distinct = [...new Set(values)].sort(new Intl.Collator("en", { numeric: true }).compare);
  const places = new Map(distinct.map((text, place) => [text, place]));
  return values.map((text) => places.get(text));
}

function saveText(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/plain;charset=utf-8" }));
  element("a", { href, download: name }).click();
}

function drawTable(root, { fields: specs, noun, ticking }, column) {
  const fields = specs.map((spec) => ({ ...spec, values: column(spec.values) }));
  const all = Array.from({ length: fields[0].values.length }, (_, row) => row);
  const ticked = new Set();
  let ordered = all, found = all, first = 0, haystack;

  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search" });
  const [position, tickCount] = [element("output"), element("output")];
  const [back, next] = ["Previous", "Next"].map((text) => element("button", {}, text));
  const clear = element("button", {}, "Untick all");
  const save = element("button", { className: "main" }, ticking?.button ?? "");
  const tickAll = element("input", { type: "checkbox", ariaLabel: `Tick all ${noun} found` });
  const body = element("tbody");
  const heads = fields.map((field) => {
    const button = element("button", { title: field.hint }, field.title);
    const head = element("th", { className: field.style, scope: "col" }, button);
    button.onclick = () => sortBy(field, head);
    return head;
  });

  function sortBy(field, head) {
    const isRising = head.ariaSort ? head.ariaSort === "descending" : field.style === "text";
    for (const other of heads) other.ariaSort = null;
    head.ariaSort = isRising ? "ascending" : "descending";
    const keys = (field.keys ??= sortKeys(field, all)), sign = isRising ? 1 : -1;
    ordered = [...all].sort(
      (a, b) => (keys[a] === null) - (keys[b] === null) || sign * (keys[a] - keys[b]),
    );
    find();
  }

  function find() {
    const words = searchKey(search.value).split(/\s+/).filter(Boolean);
    const texts = fields.filter((field) => field.style === "text");
    if (words.length) {
      haystack ??= all.map((row) => searchKey(texts.map((each) => each.values.at(row)).join(" ")));
    }
    found = ordered.filter((row) => words.every((word) => haystack[row].includes(word)));
    turnTo(0);
  }

  function turnTo(start) {
    first = start;
    const rows = found.slice(first, first + ROWS_IN_A_PAGE);
    body.replaceChildren(...rows.map(tableRow));
    const [from, to, of] = [first + 1, first + rows.length, found.length].map(FORMATS.number);
    position.value = rows.length ? `${from} to ${to} of ${of} ${noun}` : `No ${noun} match`;
    back.disabled = first === 0;
    next.disabled = first + rows.length >= found.length;
    showTicks();
  }

  function tableRow(row) {
    const cells = fields.map(({ style, values }) =>
      element("td", { className: style }, shown(values.at(row), style)),
    );
    if (!ticking) return element("tr", {}, ...cells);
    const box = element("input", { type: "checkbox", checked: ticked.has(row), ariaLabel: "Tick" });
    box.onchange = () => {
      ticked[box.checked ? "add" : "delete"](row);
      showTicks();
    };
    return element("tr", {}, element("td", { className: "tick" }, box), ...cells);
  }

  function showTicks() {
    tickCount.value = `${FORMATS.number(ticked.size)} ticked`;
    save.disabled = clear.disabled = !ticked.size;
    tickAll.checked = found.length > 0 && found.every((row) => ticked.has(row));
  }

  search.oninput = find;
  back.onclick = () => turnTo(first - ROWS_IN_A_PAGE);
  next.onclick = () => turnTo(first + ROWS_IN_A_PAGE);
  tickAll.onchange = () => {
    for (const row of found) ticked[tickAll.checked ? "add" : "delete"](row);
    turnTo(first);
  };
  clear.onclick = () => {
    ticked.clear();
    turnTo(first);
  };
  save.onclick = () => {
    const lines = [...ticked].sort((a, b) => a - b).map(column(ticking.lines).at);
    saveText(ticking.file_name, `${ticking.heading}\n${lines.join("\n")}\n`);
  };

  const tools = (...children) => element("div", { className: "tools" }, ...children);
  const tickHead = ticking ? [element("th", { className: "tick" }, tickAll)] : [];
  const head = element("thead", {}, element("tr", {}, ...tickHead, ...heads));
  const isLong = all.length > ROWS_IN_A_PAGE;
  if (ticking) root.append(tools(search, tickCount, clear, save));
  else if (isLong) root.append(tools(search));
  root.append(element("div", { className: "scroll" }, element("table", {}, head, body)));
  if (isLong || ticking) root.append(tools(position, back, next));
  turnTo(0);
}
