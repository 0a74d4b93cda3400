// The state of the page, which the controls change and the address holds.

async function unpacked(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const page = await unpacked($("#data").textContent);
const views = {fit: fitView(page), map: mapView(page.map, change)};
const UNPINNED = {pin: "", pin_degree: 0, pin_lambda: 0};
const opening = {...page.opening, ...UNPINNED};
let state, timer;

/** Return the value that a text in the address stands for, or undefined if it stands for none. */
function valueOf(key, text) {
  if (key === "many") return Number(["", "1", "true", "yes", "on"].includes(text.toLowerCase()));
  if (typeof opening[key] === "number") return text && !Number.isNaN(Number(text)) ? Number(text) : undefined;
  const radios = $$("[type=radio]").filter(({name}) => name === (key === "pin" ? "model" : key));
  const choices = radios.map(({value}) => value);
  return choices.includes(text) ? text : choices.find((choice) => choice.toLowerCase() === text.toLowerCase());
}

/** Return the state that the address asks for, in any case of letters. The rest is as the page opens. */
function requested() {
  const found = {...opening};
  for (const [name, text] of new URLSearchParams(location.hash.slice(1))) {
    const key = name.toLowerCase(), value = valueOf(key, text);
    if (value !== undefined) found[key] = value;
  }
  return {...found, trial: clamp(Math.round(found.trial), 1, page.trials)};
}

function address() {
  return `#${new URLSearchParams(Object.entries(state).filter(([key, value]) => value !== opening[key]))}`;
}

function saveAddress() {
  if (address() !== (location.hash || "#")) history.replaceState(null, "", address());
}

/** Move each number of the state to the nearest one that was computed, and say so if that shows. */
function snapToGrids() {
  const missing = {};
  for (const [key, grid] of Object.entries({...views.fit.grids(state), ...views.map.grids()})) {
    const wanted = state[key];
    state[key] = nearest(grid, wanted);
    if (setting(wanted) !== setting(state[key])) missing[key.replace(/^(map|pin)_/, "")] = wanted;
  }
  const text = settings(missing);
  for (const notice of $$(".moved")) {
    notice.textContent = text && `There are no results at ${text}, so the nearest setting is shown.`;
  }
}

function draw() {
  for (const name of Object.keys(views)) $(`#${name}-view`).hidden = name !== state.view;
  for (const radio of $$("[type=radio]")) radio.checked = radio.value === state[radio.name];
  $("[name=many]").checked = state.many;
  return views[state.view].show(state);
}

function change(changes) {
  state = {...state, ...changes};
  snapToGrids();
  // Browsers limit how often the address may change, so it waits for a pause.
  clearTimeout(timer);
  timer = setTimeout(saveAddress, 150);
  return draw();
}

addEventListener("input", ({target: input}) => {
  const value = {range: input.grid?.[input.value], checkbox: Number(input.checked), radio: input.value};
  change({[input.dataset.key ?? input.name]: value[input.type]});
});
$("#new-data").onclick = () => change({trial: (state.trial % page.trials) + 1});
$("#pin").onclick = () =>
  change(state.pin ? UNPINNED : {pin: state.model, pin_degree: state.degree, pin_lambda: state.lambda});
$("#reset").onclick = () => {
  // Starting again is a new entry in the history, so that Back returns to the present state.
  const before = address();
  saveAddress();
  change({...opening, view: state.view});
  if (address() !== before) history.pushState(null, "", address());
};
addEventListener("hashchange", () => change(requested()));
addEventListener("resize", draw);

$("#loading").hidden = true;
await change(requested());
document.body.dataset.ready = true;
