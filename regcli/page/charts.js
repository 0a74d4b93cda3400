// What the two views share: look-ups in the tables, sliders, and empty charts.

const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];
const css = getComputedStyle(document.documentElement);
const colour = (name) => css.getPropertyValue(`--${name}`).trim();
const rem = () => parseFloat(css.fontSize);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const places = (list) => list.map((_, place) => place);

/** Return a new element. Strings among its children stay text. */
function create(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/** Return the value of an increasing grid that is closest to the one wanted. */
function nearest(grid, wanted) {
  const inside = clamp(wanted, grid[0], grid.at(-1));  // from far outside, all gaps would round to the same
  const gaps = grid.map((value) => Math.abs(value - inside));
  return grid[gaps.indexOf(Math.min(...gaps))];
}

/** Return the row with these values, in a table of every combination of the grids, the last varying fastest. */
function rowOf(grids, values, keys = Object.keys(grids)) {
  return keys.reduce((row, key) => row * grids[key].length + grids[key].indexOf(values[key]), 0);
}

/** Make a slider step through a grid, and show this value. A grid of one value is stated without a slider. */
function showSlider(input, grid, value) {
  Object.assign(input, {max: grid.length - 1, value: grid.indexOf(value), grid, hidden: grid.length < 2});
  input.ariaValueText = input.nextElementSibling.value = setting(value);
}

/** Return a chart with no tools and fixed ranges. `add` gives it a layer, and returns that layer's setter. */
function chart(id, options = {}) {
  const plot = Bokeh.Plotting.figure({
    name: id, tools: [], toolbar_location: null, sizing_mode: "stretch_both", outline_line_color: null,
    min_border_top: Math.round(0.6 * rem()), x_range: [0, 1], y_range: [0.1, 1], ...options,
  });
  plot.xgrid.visible = plot.ygrid.visible = false;
  for (const axis of [plot.below[0], plot.left[0]]) {
    axis.setv({
      major_label_policy: new Bokeh.NoOverlap({min_distance: Math.round(0.4 * rem())}),
      axis_label_text_font_style: "normal", minor_tick_line_color: null,
    });
  }
  const view = () => Bokeh.index.find_one(plot);

  // A browser prints before Bokeh can redraw for the paper's size, so a picture is printed, which scales.
  const picture = Object.assign(create("canvas"), {className: "picture"});
  $(`#${id}`).append(picture);
  addEventListener("beforeprint", () => {
    const drawn = view()?.export().canvas;
    if (!drawn?.width) return;  // the chart is in the other view
    Object.assign(picture, {width: drawn.width, height: drawn.height}).getContext("2d").drawImage(drawn, 0, 0);
  });

  let shown;
  return {
    plot,
    view,
    add(name, glyph, columns, style) {
      const source = new Bokeh.ColumnDataSource({name, data: Object.fromEntries(columns.map((key) => [key, []]))});
      plot[glyph]({source, ...Object.fromEntries(columns.map((field) => [field, {field}])), ...style});
      return (data) => { source.data = data; };
    },
    /** Set the ranges and labels, which Bokeh lays out again only if they have changed. */
    frame(x, y, xLabel, yLabel) {
      plot.x_range.setv({start: x[0], end: x[1]});
      plot.y_range.setv({start: y[0], end: y[1]});
      const font = {text_font_size: `${0.9 * rem()}px`, text_font: css.fontFamily, text_color: colour("ink")};
      for (const [axis, label] of [[plot.below[0], xLabel], [plot.left[0], yLabel]]) {
        axis.axis_label = label;
        for (const [key, value] of Object.entries(font)) {
          axis.setv({[`axis_label_${key}`]: value, [`major_label_${key}`]: value});
        }
      }
      return (shown ??= Bokeh.Plotting.show(plot, $(`#${id}`)));
    },
  };
}

/** Return the style of a line in one of the page's colours. Lengths are in pixels at a type size of 16. */
function line(name, width, dashes = []) {
  const unit = rem() / 16;
  const line_dash = {value: dashes.map((each) => Math.round(each * unit))};
  return {line_color: colour(name), line_width: width * unit, line_dash};
}

function setTicks(axis, ticks, labels) {
  const overrides = ticks.map((tick, at) => [tick, labels[at]]);
  if (String([...axis.major_label_overrides]) === String(overrides)) return;  // spares Bokeh a new layout
  axis.ticker = new Bokeh.FixedTicker({ticks});
  axis.major_label_overrides = new Map(overrides);
}

/** Label an axis that, like a slider, has one step for each value of a grid. Return its range. */
function gridAxis(axis, grid) {
  const powers = places(grid).filter((place) => !grid[place] || Math.log10(grid[place]) % 1 === 0);
  const candidates = powers.length > 3 ? powers : places(grid), leastGap = (grid.length - 1) / 8;
  const ticks = [];
  for (const place of candidates) {
    if (!ticks.length || place - ticks.at(-1) >= leastGap) ticks.push(place);
  }
  setTicks(axis, ticks, ticks.map((place) => setting(grid[place])));
  return [-0.5, grid.length - 0.5];
}
