// The second view: a slice of the overfit map, and one cell of it in words.

/** BokehJS exports no way to make the matrix that an image needs, but it reads one from a document. */
function matrix(array, shape) {
  const tags = [{type: "ndarray", array, shape, dtype: "float64", order: "little"}];
  const roots = [{type: "object", name: "ColumnDataSource", id: "matrix", attributes: {tags}}];
  const holder = Bokeh.Document.from_json({version: Bokeh.version, title: "", roots});
  Bokeh.documents.splice(Bokeh.documents.indexOf(holder), 1);  // or it would be kept for good
  return holder.roots()[0].tags[0];
}

/** `choose` is called with the settings of a cell that is clicked, or dragged over. */
function mapView(map, choose) {
  const {plot, view, add, frame} = chart("map-chart"), {grids, overfit} = map, unit = rem() / 16;
  const [simple, complex] = map.degrees.map((degree) => `degree ${degree}`);
  // One image and one hatched shape for each status: a shape for each cell would take a second to paint.
  const cells = add("cells", "image", ["image", "dw", "dh"], {
    x: -0.5, y: -0.5,
    color_mapper: new Bokeh.LinearColorMapper({palette: map.palette, low: -1, high: 1, nan_color: colour("unknown")}),
  });
  const hatches = Object.entries({"infinite": "x", "at-least": "/"}).map(([status, hatch_pattern]) => ({
    status,
    cover: add(status, "patch", XY, {
      hatch_pattern, hatch_color: "white", hatch_scale: Math.round(12 * unit), fill_color: null, line_color: null,
    }),
  }));

  /** Add a dark line on a wider white one, which shows on cells of any colour. */
  function outlined(name, glyph, columns, style) {
    const halo = add(`${name}-halo`, glyph, columns, {...style, line_color: "white", line_width: 6 * unit});
    const core = add(name, glyph, columns, {...style, ...line("ink", 2.5)});
    return (data) => { halo(data); core(data); };
  }
  const ties = outlined("ties", "multi_line", ["xs", "ys"]);
  const rings = outlined("rings", "rect", XY, {width: 1, height: 1, fill_color: null});

  const eOut = () => ["E", create("sub", "out")];
  $("#map-title").textContent = `Where ${complex} does worse than ${simple}`;
  $("#map-problem").textContent = `Both are fitted by least squares, and the target is ${map.target}.`;
  $("#cell-name").append("Expected ", ...eOut(), `, ${complex} − ${simple}`);
  $("#complex-wins").textContent = `≤ ${number(-map.limit)}\n${complex} wins`;
  $("#simple-wins").textContent = `≥ ${number(map.limit)}\n${complex} overfits`;
  $("#colours").style.backgroundImage = `linear-gradient(to right, ${map.palette})`;
  $("#ups").hidden = grids.qf.length < 2 || grids.sigma2.length < 2;

  let up, chosen, drawnSlice;  // the key on the vertical axis, the chosen cell's settings, and the slice on screen

  function drawSlice(third) {
    const shown = grids[up].flatMap((side, y) =>
      grids.n.map((n, x) => ({x, y, row: rowOf(grids, {...chosen, n, [up]: side})})));
    const across = grids.n.length, high = grids[up].length;
    cells({image: [matrix(shown.map(({row}) => map.shade[row] ?? NaN), [high, across])], dw: [across], dh: [high]});
    for (const {status, cover} of hatches) {
      const marked = shown.filter(({row}) => overfit.status[row] === status);
      cover({
        x: marked.flatMap(({x}) => [x - 0.5, x + 0.5, x + 0.5, x - 0.5, NaN]),
        y: marked.flatMap(({y}) => [y - 0.5, y - 0.5, y + 0.5, y + 0.5, NaN]),
      });
    }
    ties(map.ties[third][grids[third].indexOf(chosen[third])]);
  }

  /** Write the value of a cell, and ring both it and the chosen one. */
  function read(cell) {
    const row = rowOf(grids, cell), why = explanation(overfit, row), both = [chosen, cell];
    rings({x: both.map(({n}) => grids.n.indexOf(n)), y: both.map((each) => grids[up].indexOf(each[up]))});
    showEstimate($("#cell-value"), overfit, row);
    $("#cell-place").textContent = `at ${settings({n: cell.n, [up]: cell[up]})}`;
    $("#cell-status").textContent = why || "± is one standard error.";
  }

  /** Return the settings of the cell under the pointer, or undefined if it is outside the cells. */
  function cellAt({clientX, clientY}) {
    const corner = $("#map-chart").getBoundingClientRect(), scales = view()?.frame;
    const n = grids.n[Math.round(scales?.x_scale.invert(clientX - corner.x))];
    const side = grids[up][Math.round(scales?.y_scale.invert(clientY - corner.y))];
    return n === undefined || side === undefined ? undefined : {...chosen, n, [up]: side};
  }

  // Pointing at a cell only reads it. The chosen cell comes back when the pointer leaves.
  $("#map-chart").onpointermove = $("#map-chart").onpointerdown = (event) => {
    const cell = cellAt(event);
    if (cell && event.buttons) choose({map_n: cell.n, [`map_${up}`]: cell[up]});
    else read(cell ?? chosen);
  };
  $("#map-chart").onpointerleave = () => read(chosen);

  return {
    grids: () => ({map_n: grids.n, map_qf: grids.qf, map_sigma2: grids.sigma2}),
    show(state) {
      up = state.up;
      chosen = {n: state.map_n, qf: state.map_qf, sigma2: state.map_sigma2};
      const third = up === "qf" ? "sigma2" : "qf";
      for (const [name, key] of [["map_n", "n"], ["side", up], ["third", third]]) {
        const input = $(`[name=${name}]`);
        showSlider(input, grids[key], chosen[key]);
        input.dataset.key = `map_${key}`;
        input.previousElementSibling.textContent = NAMES[key];
        input.parentElement.hidden = key === "qf" && !map.random;
      }
      const slice = `${third} ${chosen[third]}`;
      if (slice !== drawnSlice) drawSlice(third);
      drawnSlice = slice;
      read(chosen);
      return frame(gridAxis(plot.below[0], grids.n), gridAxis(plot.left[0], grids[up]), NAMES.n, NAMES[up]);
    },
  };
}
