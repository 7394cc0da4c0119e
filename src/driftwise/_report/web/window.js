// Puts the two charts into the report of window advice.

// `along` and `across` are "window" or "period": the axis, and what each line stands for.
function choiceChart(parent, data, along, across, options, tried) {
  const labels = data[`${along}s`];
  const x = [...labels.keys()];
  const at = (place, line) => tried.find((one) => one[along] === place && one[across] === line);
  const looks = [LOOKS.model, ...LOOKS.others];
  const lines = [...new Set(tried.map((one) => one[across]))].sort((a, b) => a - b);
  const series = lines.map((line, place) => ({
    name: across === "period" ? `every ${data.periods[line]}` : data.windows[line],
    look: looks[place % looks.length],
    y: x.map((i) => at(i, line)?.loss ?? null),
    texts: x.map((i) => at(i, line) && `${at(i, line).text}${at(i, line).pruned ? " (pruned)" : ""}`),
  }));
  const chosen = tried.find((one) => one.recommended);
  series.push({ name: "recommended", look: { ...LOOKS.points, colour: "ink", size: 15, alpha: 0.35 }, x: [chosen[along]], y: [chosen.loss] });
  const unusable = along === "window" ? data.unusable : 0;
  const axis = new Axis("choice", -0.3, x.length - 0.7, along === "window" ? "train on" : "retrain every");
  axis.labels = labels;
  const heading = (i) => `${labels[i]}${i < unusable ? ": unusable" : ""}`;
  const shades = unusable ? [[-1, unusable - 0.5]] : [];
  new Chart(parent, { ...options, axis, unit: data.unit, fromZero: false, content: () => ({ x, series, heading, shades }) });
}

start((data) => {
  const parent = document.querySelector("#losses .charts");
  const shaded = data.unusable ? " Shaded windows are unusable." : "";
  choiceChart(parent, data, "window", "period", {
    title: `The ${data.noun} by window`,
    note: `Lower is better. Each line is one retraining period. A pruned window was tried at one period only.${shaded}`,
  }, data.tried);
  choiceChart(parent, data, "period", "window", {
    title: `The ${data.noun} by retraining period`,
    note: "Each line is one window. Where it is flat, retraining more often gains nothing.",
  }, data.tried.filter((one) => !one.pruned));
});
