// A table's tick boxes and their buttons. Each change sends the event "ticks" up from the table,
// with the changed rows' `lines` and `isOn`. `refresh` makes the table find its rows again.

function tickBoxes(root, { noun, ticking }, lines, refresh) {
  const memory = ticking.ticked ? null : tickMemory(root.parentNode.dataset.widget, lines);
  const ticked = new Set(memory ? memory.recall() : rowsWith(lines, new Set(ticking.ticked)));
  const tickedRows = () => [...ticked].sort((a, b) => a - b);
  const boxCell = (tag, role, box) =>
    element(tag, { className: "tick", role }, element("label", {}, box));
  let found = [];

  const count = element("output");
  const onlyTicked = element("input", { type: "checkbox", onchange: refresh });
  const tickAll = element("input", { type: "checkbox", ariaLabel: `Tick all ${noun} found` });
  tickAll.onchange = () => tick(found, tickAll.checked);
  const clear = button("Untick all", () => {
    tick(tickedRows(), false);
    onlyTicked.checked = false;
    refresh();
    tickAll.focus();
  });
  const save = button(ticking.button, () => {
    const text = [ticking.heading, ...tickedRows().map(lines.at), ""].join("\n");
    const href = URL.createObjectURL(new Blob([text], { type: "text/plain;charset=utf-8" }));
    element("a", { href, download: ticking.file_name }).click();
  });
  save.className = "main";

  function tick(rows, isOn) {
    for (const row of rows) ticked[isOn ? "add" : "delete"](row);
    for (const box of root.querySelectorAll("td input")) box.checked = ticked.has(+box.value);
    showState();
    const detail = { lines: rows.map(lines.at), isOn };
    root.dispatchEvent(new CustomEvent("ticks", { bubbles: true, detail }));
    memory?.keep(tickedRows());
  }

  function showState() {
    count.value = `${FORMATS.number(ticked.size)} ticked`;
    save.disabled = clear.disabled = !ticked.size;
    tickAll.checked = found.length > 0 && found.every((row) => ticked.has(row));
  }

  return {
    tools: [element("label", {}, onlyTicked, "Only ticked"), count, clear, ...(memory ? [save] : [])],
    head: boxCell("th", "columnheader", tickAll),
    cell(row, name) {
      const box = element("input", {
        type: "checkbox", value: row, checked: ticked.has(row), ariaLabel: `Tick ${name}`,
      });
      box.onchange = () => tick([row], box.checked);
      return boxCell("td", "cell", box);
    },
    admits: (row) => !onlyTicked.checked || ticked.has(row),
    admitAll: () => (onlyTicked.checked = false),
    setFound(rows) {
      found = rows;
      showState();
    },
  };
}

const rowsWith = (lines, wanted) =>
  [...Array(lines.length).keys()].filter((row) => wanted.has(lines.at(row)));

// Ticks outlive a reload in this page's own entry of the tab's history. They mark secrets, so they
// stay out of web storage, which other local pages can read, and only row numbers are kept.
// The checksum drops them if the file was written again, with other lines in those rows.
function tickMemory(table, lines) {
  const key = `ticks of ${table}`;
  const checksum = (rows) => {
    let sum = 0;
    for (const letter of rows.map(lines.at).join("\n")) {
      sum = (Math.imul(sum, 1000003) + letter.codePointAt(0)) | 0;
    }
    return sum;
  };
  return {
    keep: (rows) => history.replaceState({ ...history.state, [key]: [rows, checksum(rows)] }, ""),
    recall() {
      const [rows, sum] = history.state?.[key] ?? [[], 0];
      return checksum(rows) === sum ? rows : [];
    },
  };
}
