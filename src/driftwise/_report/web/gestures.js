// Zooming a chart by hand: a drag across it with a mouse or a finger, or a pinch.

const LEAST_DRAG = 12; // pixels; a shorter one is a click, which chooses a point

function followGestures(chart) {
  const { frame, selection } = chart;
  const pointers = new Map(); // those that are down: where each began, and where it is
  const pixelOf = (event) => event.clientX - frame.getBoundingClientRect().left;
  const end = () => {
    pointers.clear();
    selection.hidden = true;
  };

  frame.addEventListener("pointerdown", (event) => {
    if (event.button || event.target.closest("button")) return;
    frame.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, [pixelOf(event), pixelOf(event)]);
    chart.read(chart.nearest(chart.placeAt(pixelOf(event))));
  });
  frame.addEventListener("pointermove", (event) => {
    const pointer = pointers.get(event.pointerId);
    chart.read(chart.nearest(chart.placeAt(pixelOf(event))));
    if (!pointer) return;
    pointer[1] = pixelOf(event);
    const length = Math.abs(pointer[1] - pointer[0]);
    selection.hidden = pointers.size > 1 || length < LEAST_DRAG;
    Object.assign(selection.style, { left: `${Math.min(...pointer)}px`, width: `${length}px` });
  });
  frame.addEventListener("pointerup", (event) => {
    if (!pointers.has(event.pointerId)) return;
    const [first, second] = pointers.values();
    end();
    frame.focus({ preventScroll: true });
    if (second) {
      // What lay under each finger comes to lie under it again.
      const [a, b] = [first, second].map(([began]) => chart.placeAt(began));
      const scale = (b - a) / (second[1] - first[1]);
      const from = a - (first[1] - chart.left) * scale;
      if (scale > 0 && scale < Infinity) chart.axis.show(from, from + chart.innerWidth * scale);
    } else if (Math.abs(first[1] - first[0]) >= LEAST_DRAG) {
      chart.axis.show(...first.sort((a, b) => a - b).map((pixel) => chart.placeAt(pixel)));
    } else chart.choose(chart.nearest(chart.placeAt(first[1])));
  });
  frame.addEventListener("pointercancel", end); // the page is being scrolled
  frame.addEventListener("pointerleave", () => chart.readChosen());
  frame.addEventListener("dblclick", () => chart.axis.zoom("all"));
}
