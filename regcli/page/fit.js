// The first view: one data set with its fit, beside the expected errors.
//
// A "fit" here is a model of the page and a value for each of that model's grids: {model, values}.

const XY = ["x", "y"], NOTHING = {x: [], y: []};
const DASHED = [8, 5], DOTTED = [3, 4];

/** Return the points of one data set, or undefined if the model was not fitted at these values. */
function pointsOf({model, values}, trial, trials) {
  if (Object.entries(model.grids).some(([key, grid]) => !grid.includes(values[key]))) return undefined;
  return model.points[rowOf(model.grids, values, ["n", "qf", "sigma2"]) * trials + trial];
}

/** Return a function that draws one data set, with the present fit and the pinned one. */
function dataSetChart(page) {
  const {add, frame} = chart("fit-chart");
  const others = add("others", "multi_line", ["xs", "ys"], line("others", 1.2));
  const target = add("target", "line", XY, line("target", 2.5, DASHED));
  const average = add("average", "line", XY, line("average", 4));
  const pinnedCurve = add("pinned", "line", XY, line("pinned", 6));
  const presentCurve = add("fit", "line", XY, line("fit", 3));
  const points = add("points", "scatter", XY, {size: rem() / 2, fill_color: colour("ink"), line_color: "white"});

  // Each λ's coefficients come as their change from the next λ's, which compresses better.
  for (const {coefficients, grids} of page.models) {
    for (const list of coefficients) {
      const stride = list.length / grids.lambda.length;
      for (let at = list.length - stride - 1; at >= 0; at--) list[at] += list[at + stride];
    }
  }

  /** Sum the tabulated terms, each times its coefficient. After the last data set comes their average. */
  function curveOf({model, values}, trial) {
    const count = values.degree + 1, coefficients = model.coefficients[model.grids.degree.indexOf(values.degree)];
    const start = (rowOf(model.grids, values, ["lambda", "n", "qf", "sigma2"]) * (page.trials + 1) + trial) * count;
    const far = 100 * (page.y[1] - page.y[0]);  // a canvas cannot draw to any distance
    const y = model.x.map((_, point) => {
      let sum = 0;
      for (let term = 0; term < count; term++) sum += coefficients[start + term] * model.terms[term][point];
      return clamp(sum * model.resolution, page.y[0] - far, page.y[1] + far);
    });
    return {x: model.x, y};
  }

  const drawOf = ({model, values}, trial) => rowOf(model.grids, values) * page.trials + trial;
  const faultOf = (fit, trial) => fit.model.draws.reason[drawOf(fit, trial)];

  /** Draw one fit and write its errors, or clear them if there is no such fit. */
  function showFit(fit, trial, curve, prefix) {
    const exists = fit && !faultOf(fit, trial);
    curve(exists ? curveOf(fit, trial) : NOTHING);
    for (const name of ["e_in", "e_out"]) {
      $(`#${prefix}-${name}`).textContent = exists ? number(fit.model.draws[name][drawOf(fit, trial)]) : "no fit";
    }
  }

  return (present, pinned, trial, many) => {
    const {x, grids, targets} = present.model;
    target({x, y: targets[grids.qf.indexOf(present.values.qf)]});
    points(pointsOf(present, trial, page.trials));
    showFit(present, trial, presentCurve, "draw");
    showFit(pinned, trial, pinnedCurve, "pinned-draw");
    const fault = faultOf(present, trial) || (pinned && faultOf(pinned, trial));
    $("#draw-note").textContent = fault ? `A fit to this data set is missing: ${fault}.` : "";

    const shown = many ? [...Array(page.trials).keys()].filter((each) => !faultOf(present, each)) : [];
    others({xs: shown.map(() => x), ys: shown.map((each) => curveOf(present, each).y)});
    average(shown.length === page.trials ? curveOf(present, page.trials) : NOTHING);
    const margin = 0.02 * (x.at(-1) - x[0]);
    return frame([x[0] - margin, x.at(-1) + margin], page.y, "x", "y");
  };
}

function fitView(page) {
  const drawDataSet = dataSetChart(page), drawErrors = errorChart(page);
  const modelNamed = (name) => page.models.find((model) => model.name === name);

  for (const {name} of page.models) {
    const radio = Object.assign(create("input"), {type: "radio", name: "model", value: name});
    $("#models").append(create("label", radio, name));
  }

  /** Return the pinned learner, degree and λ on the present data, if they were fitted to the same points. */
  function pinnedFit(state, present) {
    if (!state.pin) return undefined;
    const held = {degree: state.pin_degree, lambda: state.pin_lambda};
    const pinned = {model: modelNamed(state.pin), values: {...state, ...held}};
    const [own, shown] = [pinned, present].map((fit) => JSON.stringify(pointsOf(fit, state.trial - 1, page.trials)));
    const name = `${state.pin}, ${settings(held)}`;
    $("#pinned-name").textContent = `Pinned: ${name}, ${own === shown ? "on the same" : "not fitted to these"} points.`;
    return own === shown ? pinned : undefined;
  }

  return {
    /** Return the grid that each number of the state must lie on. */
    grids(state) {
      const pinned = modelNamed(state.pin)?.grids;
      return {...modelNamed(state.model).grids, ...(pinned && {pin_degree: pinned.degree, pin_lambda: pinned.lambda})};
    },
    show(state) {
      const model = modelNamed(state.model), present = {model, values: state}, pinned = pinnedFit(state, present);
      for (const [key, grid] of Object.entries(model.grids)) showSlider($(`[name=${key}]`), grid, state[key]);
      $("[name=qf]").parentElement.hidden = !model.random;
      for (const prompt of $$("#prompts li")) prompt.hidden = model.grids[prompt.dataset.needs].length < 2;
      $("#fit-view").classList.toggle("has-pin", Boolean(state.pin));
      $("#fit-view").classList.toggle("has-many", Boolean(state.many));
      $("#pin").textContent = state.pin ? "Unpin" : "Pin fit";
      $("#trial").textContent = `${state.trial} of ${page.trials}`;
      $("#problem").textContent = `The learner is ${model.learner}, and the target is ${model.target}. `
        + `Averages are over data sets${model.random ? " and targets" : ""}.`;
      return Promise.all([
        drawDataSet(present, pinned, state.trial - 1, state.many),
        drawErrors(present, pinned, state.along),
      ]);
    },
  };
}
