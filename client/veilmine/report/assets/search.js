// Searching a table for words as a page prints them, or as people type them.

// Neither case, accents, marks of direction nor the shape of a quote or a dash matters.
function searchKey(text) {
  const plain = text.replace(/[\u2018\u2019\u02bc\u00b4`]/g, "'").replace(/\p{Pd}/gu, "-");
  return plain.normalize("NFKD").replace(/[\p{M}\p{Cf}]/gu, "").toLowerCase();
}

// The signs that join or quote names are no part of a word.
const wordsOf = (key) => key.split(/[\s,+"\u201c\u201d]+/).filter(Boolean);
const holdsAll = (key, words) => words.every((word) => key.includes(word));

// Gives a function from a query to a test of a row. Words may be in any of `texts`, in any order.
// If the query has an arrow, they must be on the same sides of it in the row's name.
function searcher(rows, texts, names) {
  let keys, sides;
  return (query) => {
    const [before, ...after] = searchKey(query).split(ARROW).map(wordsOf);
    if (!after.length) {
      if (!before.length) return () => true;
      keys ??= rows.map((row) => searchKey(texts.map((each) => each.at(row)).join(" ")));
      return (row) => holdsAll(keys[row], before);
    }
    // An item's own name may hold an arrow, so a side runs to the furthest one.
    sides ??= rows.map((row) => {
      const parts = searchKey(String(names.at(row))).split(ARROW);
      return [parts.slice(0, -1).join(" "), parts.slice(1).join(" ")];
    });
    const right = after.flat();
    return (row) => holdsAll(sides[row][0], before) && holdsAll(sides[row][1], right);
  };
}
