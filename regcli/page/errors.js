// The expected errors along λ or the degree, and their values at the present setting.

const SIGNS = {ok: "↑", infinite: "∞"};  // for an E_out above the axis, by its status

/** Write the means of the present fit and the pinned one, and the reason for each that is withheld. */
function showMeans(present, pinned) {
  const labels = new Map();  // by explanation, so that values with the same one share a sentence
  for (const [fit, prefix, adjective] of [[present, "mean", ""], [pinned, "pinned-mean", "pinned "]]) {
    for (const name of Object.keys(present.model.expected)) {
      const cell = $(`#${prefix}-${name}`);
      cell.textContent = "no fit";
      if (!fit) continue;
      const measure = fit.model.expected[name], row = rowOf(fit.model.grids, fit.values);
      showEstimate(cell, measure, row);
      const why = explanation(measure, row), label = $(`.key.${name}`).cloneNode(true).childNodes;
      if (why) labels.set(why, [...(labels.get(why) ?? []), ", ", adjective, ...label]);
    }
  }
  const sentences = [...labels].map(([why, names]) => create("p", create("b", ...names.slice(1)), `: ${why}`));
  $("#reasons").replaceChildren(...sentences);
}

/** Return a function that draws the expected errors of the present fit, and marks the pinned fit's E_out. */
function errorChart(page) {
  const {plot, add, frame} = chart("error-chart", {y_axis_type: "log"});
  const [low, high] = page.errors, lineHeight = (high / low) ** 0.04, top = high / lineHeight;
  const height = (value) => Math.max(value, low / 10);  // a log axis has no place for 0
  const lettering = (name, size) => ({
    text_color: colour(name), text_font_size: {value: `${size * rem()}px`}, text_font: {value: css.fontFamily},
    text_align: "center", text_baseline: "middle",
  });
  const marker = (name) => ({size: 0.6 * rem(), ...line(name, 1.5)});

  const presentBand = add("present", "line", XY, {...line("others", 8), line_alpha: 0.6});
  const floor = add("floor", "line", XY, line("grey", 1));
  const floorName = add("floor-name", "text", [...XY, "text"], lettering("grey", 1));
  const pinnedLevel = add("pinned-level", "line", XY, line("pinned", 2.5));
  const beyond = add("beyond", "text", [...XY, "text"], lettering("e_out", 1.4));
  const styles = {bias: [2.5, DASHED], variance: [3, DOTTED], e_in: [2.5], e_out: [4.5]};
  const layers = Object.entries(styles).map(([name, style]) => ({
    name,
    curve: add(name, "line", XY, line(name, ...style)),
    marks: add(`${name}-marks`, "scatter", [...XY, "marker", "fill_color"], marker(name)),
  }));

  /** Draw one measure: a line through its means, and a hollow mark for each bound and median. */
  function drawMeasure({name, curve, marks}, {value, status, median}, rows, presentPlace) {
    const placed = rows.map((row) => status[row] === "ok");
    curve({x: places(rows), y: rows.map((row, place) => (placed[place] ? height(value[row]) : NaN))});
    const found = {x: [], y: [], marker: [], fill_color: []};
    const mark = (x, y, marker, fill_color = "white") => {
      for (const [key, each] of Object.entries({x, y, marker, fill_color})) found[key].push(each);
    };
    rows.forEach((row, place) => {
      const alone = !placed[place - 1] && !placed[place + 1];  // and so part of no line
      if (placed[place] && (alone || place === presentPlace)) mark(place, height(value[row]), "circle", colour(name));
      if (status[row] === "at-least") mark(place, Math.min(height(value[row]), top), "triangle");
      if (status[row] === "at-most" && value[row] < top) mark(place, height(value[row]), "inverted_triangle");
      if (median[row] !== null) mark(place, height(median[row]), "diamond");
    });
    marks(found);
  }

  return (present, pinned, along) => {
    const {grids, expected} = present.model, {values} = present;
    const rows = grids[along].map((value) => rowOf(grids, {...values, [along]: value}));
    const presentPlace = grids[along].indexOf(values[along]), ends = gridAxis(plot.below[0], grids[along]);
    for (const layer of layers) drawMeasure(layer, expected[layer.name], rows, presentPlace);

    const {value, status} = expected.e_out;
    const above = places(rows).filter((place) => value[rows[place]] > high && status[rows[place]] in SIGNS);
    beyond({x: above, y: above.map(() => top), text: above.map((place) => SIGNS[status[rows[place]]])});
    presentBand({x: [presentPlace, presentPlace], y: page.errors});
    floor({x: ends, y: ends.map(() => height(values.sigma2))});
    floorName({x: [0.97 * ends[1]], y: [height(values.sigma2) / lineHeight], text: ["σ²"]});

    const pinnedRow = pinned && rowOf(pinned.model.grids, pinned.values), pinnedError = pinned?.model.expected.e_out;
    const level = pinnedError?.status[pinnedRow] === "ok" ? height(pinnedError.value[pinnedRow]) : NaN;
    pinnedLevel({x: ends, y: [level, level]});

    showMeans(present, pinned);
    setTicks(plot.left[0], page.decades, page.decades.map((tick) => number(tick)));
    return frame(ends, page.errors, NAMES[along], "Expected error");
  };
}
