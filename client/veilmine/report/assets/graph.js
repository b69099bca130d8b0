// What a graph does under the pointer. Its SVG comes from the macro `graph`.

function watchGraph(root) {
  for (const node of root.querySelectorAll(".node")) {
    const fadeOthers = (isOn) => {
      for (const edge of node.parentNode.querySelectorAll(".edge")) {
        const isOwn = [edge.dataset.source, edge.dataset.target].includes(node.dataset.name);
        edge.classList.toggle("faded", isOn && !isOwn);
      }
    };
    node.onpointerenter = () => fadeOthers(true);
    node.onpointerleave = () => fadeOthers(false);
  }
}
