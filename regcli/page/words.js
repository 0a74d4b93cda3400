// Settings and estimates as text.

const NAMES = {degree: "Degree", lambda: "Penalty λ", n: "Points N", sigma2: "Noise σ²", qf: "Target’s degree"};
const PHRASES = {degree: "degree", lambda: "λ =", n: "N =", sigma2: "σ² =", qf: "target’s degree"};

function number(value, digits = 3) {
  const rounded = Number(value.toPrecision(digits)), size = Math.abs(rounded);
  const text = size && (size < 1e-4 || size >= 1e6) ? rounded.toExponential() : String(rounded);
  return text.replace("+", "").replaceAll("-", "−");
}

const setting = (value) => number(value, Number.isInteger(value) ? 6 : 3);

/** Describe some settings, as in "degree 2, λ = 0". */
function settings(values) {
  return Object.entries(values).map(([key, value]) => `${PHRASES[key]} ${setting(value)}`).join(", ");
}

/** Return an estimate and its standard error as two texts, to the decimal place of the error. */
function withError(value, se) {
  if (Math.max(Math.abs(value), se) < 1e-12) return ["0", ""];  // only rounding error
  if (se <= 1e-5 * Math.abs(value)) return [number(value, 4), ""];
  const [lead, power] = se.toExponential(1).split("e").map(Number);
  const decimals = lead < 2.5 ? 1 - power : -power;  // a small leading digit needs a second one
  if (decimals < 0 || decimals > 5) return [number(value), `± ${number(se, 1)}`];
  return [value.toFixed(decimals).replace("-", "−"), `± ${se.toFixed(decimals)}`];
}

/** Write one row's mean as far as its status allows, followed by its error or else by the median. */
function showEstimate(element, measure, row) {
  const write = (main, detail) => element.replaceChildren(main, " ", create("small", detail));
  const value = measure.value[row], status = measure.status[row], median = measure.median[row];
  if (status === "ok") return write(...withError(value, measure.se[row]));
  const size = number(value ?? NaN);
  const forms = {"infinite": value < 0 ? "−∞" : "∞", "at-least": `≥ ${size}`, "at-most": `< ${size}`};
  const instead = median === null ? [] : ["median", ...withError(median, measure.median_se[row])];
  return write(forms[status] ?? "unknown", instead.join(" "));
}

/** Say why one row's mean has no ordinary value, or return "" if it has one. */
function explanation(measure, row) {
  const reason = measure.reason[row], because = reason ? `, because ${reason}` : "";
  const sentence = {
    "infinite": `This is infinite${reason ? `; ${reason}` : ""}.`,
    "at-least": `Only a lower bound on the mean is known${because}.`,
    "at-most": "The estimate cannot be told from 0, so an upper bound is given.",
    "unresolved": `The mean could not be estimated${because}.`,
  }[measure.status[row]];
  if (!sentence) return "";
  return measure.median[row] === null ? sentence : `${sentence} The median describes a typical data set.`;
}
