// The page's state: a layer, a time on the city's clock, and what a click does.
import { aboutRoad } from "./chart.js";
import { MODE_NAMES, addTripLayers, cards, drawTrips } from "./trips.js";

async function get(path, query = {}) {
  const reply = await fetch(`${path}?${new URLSearchParams(query)}`).catch(() => { throw new Error(say("The server does not answer.")); });
  if (!reply.ok) throw new Error(retell("refusal", (await reply.json()).detail));
  return reply;
}
const json = async (...question) => (await get(...question)).json();

const setup = await json("map/setup");
let status = await json("api/status");
const inKmh = (value) => `${value} km/h`;
const LAYERS = {
  speed: { name: say("Speed"), unit: "km/h", tip: inKmh, steps: setup.speedSteps, colours: SPEED_COLOURS, note: say("The forecast, or else that hour's measured or repaired speed, or else the usual one.") },
  forecast: { name: say("Forecasts"), unit: "km/h", tip: inKmh, steps: setup.speedSteps, colours: SPEED_COLOURS },
  demand: { name: say("Demand"), unit: say("Boardings forecast") },
  icing: { name: say("Icing"), unit: say("Chance of ice or snow, %"), tip: (value) => say("{value}% chance of ice or snow", { value }), steps: [5, 15, 30, 50, 75], colours: RISING_COLOURS },
  crash_risk: { name: say("Crash risk"), unit: say("Crashes a km a year"), tip: (value) => say("{value} crashes a km a year", { value }), steps: [0.3, 1, 3, 10, 30], colours: RISING_COLOURS, note: say("Expected over a year, whatever the time.") },
};
const PREFERS = { fastest: say("Fastest"), safest: say("Safest"), cleanest: say("Cleanest air"), fewest_changes: say("Fewest changes"), least_walking: say("Least walking") };
const TOOLS = { road: say("A road"), drive: say("Drive"), journey: say("Journey") };

const checked = (id) => [...$(id).querySelectorAll(":checked")].map((input) => input.value);
const at = () => `${$("day").value}T${two(Math.floor($("minute").value / 60))}:${two($("minute").value % 60)}`;
const spelled = (instant) => instant.slice(0, 16).replace("T", " ");
const show = (...parts) => $("answer").replaceChildren(...parts);
const hint = (words) => show(element("p", { className: "soft" }, words));

function offer(id, type, names, chosen) {
  const one = ([value, name]) => element("label", {}, element("input", { type, name: id, value, checked: chosen.includes(value) }), name);
  $(id).replaceChildren(...Object.entries(names).map(one));
}

function setTime(instant) {
  $("day").value = instant.slice(0, 10);
  $("minute").value = instant.slice(11, 13) * 60 + Math.floor(instant.slice(14, 16) / 5) * 5;
}

// One request at a time, and then the latest that was wished for, so that a dragged slider queues nothing.
function latestOnly(work, fail) {
  let isBusy = false, isWanted = false;
  return async () => {
    isWanted = true;
    for (; isWanted && !isBusy; isBusy = false) {
      [isBusy, isWanted] = [true, false];
      await work().catch(fail);
    }
  };
}

function showAge() {
  const hours = status.data_age_s / 3600;
  const age = hours < 1.5 ? say("{count} min old", { count: Math.max(Math.round(hours * 60), 0) })
    : hours < 48 ? say("{count} hours old", { count: Math.round(hours) })
    : say("{count} days old", { count: grouped(Math.round(hours / 24)) });
  const parts = [
    status.is_simulated && say("Simulated traffic."),
    status.data_until && say("Data until {time}, {age}.", { time: spelled(status.data_until), age }),
    say("Published {time}.", { time: spelled(status.published_at) }),
  ];
  $("age").textContent = parts.filter(Boolean).reduce((one, other) => say("{one} {other}", { one, other }));
}

document.title = $("city").textContent = status.name;
showAge();
setTime(setup.at);
if (!setup.roads) {
  $("map").append(element("p", { className: "no-map" }, say("This city has no roads to draw. Its forecasts are in the API.")));
  await new Promise(() => {});
}
const attribution = element("span", {}, setup.base.attribution).innerHTML;
const view = await roadMap($("map"), setup.roads, { ...setup.base, attribution }), { map } = view;
addTripLayers(map);
map.addLayer({ id: "picked", type: "line", source: "roads", filter: false, paint: { "line-color": "#fff", "line-width": 6 } });

async function demandDots() {
  const rows = (await json("api/forecasts/demand", { at: at() })).filter((row) => row.lon !== null), most = Math.max(1, ...rows.map((row) => row.boardings));
  const text = (row) => `${row.name ?? row.station_id} (${row.mode})\n${say("{count} boardings ({low} to {high})", { count: Math.round(row.boardings), low: Math.round(row.low), high: Math.round(row.high) })}`;
  view.legend(LAYERS.demand.unit, [], [], say("largest: {count}", { count: grouped(Math.round(most)) }));
  return rows.map((row) => feature({ type: "Point", coordinates: [row.lon, row.lat] }, { colour: "#fdd05e", radius: 3 + 19 * Math.sqrt(row.boardings / most), text: text(row) }));
}

const drawLayer = latestOnly(async () => {
  const [name] = checked("layers"), layer = LAYERS[name], span = status.layers[name];
  let values = [];
  if (layer?.steps) {
    const reply = await get(`map/layers/${name}`, { at: at() });
    if (reply.headers.get("X-Map-Version") !== setup.mapVersion) return location.reload();
    values = new Float32Array(await reply.arrayBuffer());
    view.legend(layer.unit, layer.steps, layer.colours);
  }
  view.mark(name === "demand" ? await demandDots() : []);
  view.paint((link) => values[link], layer?.steps, layer?.colours);
  view.describe = (link) => view.nameOf(link) + (values[link] >= 0 ? `\n${layer.tip(rounded(values[link]))}` : "");
  $("layer-note").textContent = span ? say("Forecast from {first} to {last}.", { first: spelled(span[0]), last: spelled(span[1]) }) : layer?.note ?? "";
}, (error) => { $("layer-note").textContent = error.message; });

let road, missed, isNew = false, pins = [];
// On a phone the answer to a tap lies below the controls.
function reveal() {
  if (isNew && innerWidth <= 720) $("answer").scrollIntoView();
  isNew = false;
}

const answer = latestOnly(async () => {
  const [tool] = checked("tools");
  map.setFilter("picked", tool === "road" && road !== undefined && ["==", ["id"], road]);
  if (tool === "road" || pins.length < 2) drawTrips(map, []);
  if (tool === "road") {
    if (road === undefined) return hint(say("Click a road for its chart."));
    const link = await json(`api/links/${encodeURIComponent(await json(`map/links/${road}`))}`, { at: at() });
    show(...aboutRoad(link, $("day").value, $("minute").value));
    return reveal();
  }
  if (pins.length < 2) return hint(pins.length ? say("Now click where you are going.") : say("Click where you start."));
  const [from, to] = pins.map((pin) => pin.getLngLat().toArray().map((degrees) => degrees.toFixed(6)).join());
  const own = tool === "drive" ? { count: 3 } : { modes: checked("modes").join() || "walk", ...missed };
  const options = await json(tool === "drive" ? "api/routes" : "api/journeys", { from, to, at: at(), prefer: $("prefer").value, arrive_by: $("arrive").value, ...own });
  drawTrips(map, options);
  show(...cards(map, options, replan));
  reveal();
}, (error) => { drawTrips(map, []); show(element("p", { className: "error" }, error.message)); });

function ask() {
  missed = undefined;
  answer();
}

function replan(leg) {
  pins[0].setLngLat(leg.geometry.coordinates[0]);
  setTime(leg.starts_at);
  $("time").textContent = at().slice(11);
  $("arrive").value = "false";
  missed = { missed: leg.ride.run_id, at: leg.starts_at };
  answer();
}

function dropPins() {
  pins.forEach((pin) => pin.remove());
  pins = [];
}

function timeChanged() {
  if (!$("day").value) return;
  $("time").textContent = at().slice(11);
  drawLayer();
  ask();
}

function toolChanged() {
  const [tool] = checked("tools"), prefers = tool === "drive" ? setup.prefers : ["fastest", "fewest_changes", "least_walking"];
  $("trip").hidden = tool === "road";
  $("modes").hidden = tool !== "journey";
  $("prefer").replaceChildren(...prefers.map((value) => element("option", { value }, PREFERS[value])));
  if (tool === "road") dropPins();
  ask();
}

map.on("click", ({ point, lngLat }) => {
  isNew = true;
  if (checked("tools")[0] === "road") road = view.linkAt(point);
  else {
    if (pins.length === 2) dropPins();
    const pin = new maplibregl.Marker({ element: element("div", { className: "pin" }, "AB"[pins.length]), draggable: true });
    pin.on("dragend", ask);
    pins.push(pin.setLngLat(lngLat).addTo(map));
  }
  ask();
});

const only = (names, keeps) => Object.fromEntries(Object.entries(names).filter(([key]) => keeps(key)));
const layerNames = Object.fromEntries(Object.entries(LAYERS).map(([key, { name }]) => [key, name]));
const layers = only(layerNames, (key) => key in status.layers);
const isOutside = (span) => span && (at() < span[0].slice(0, 16) || at() > span[1].slice(0, 16));
offer("layers", "radio", layers, [Object.keys(layers).find((key) => !isOutside(status.layers[key])) ?? Object.keys(layers)[0]]);
offer("tools", "radio", only(TOOLS, (key) => key === "road" || setup.modes.length), ["road"]);
offer("modes", "checkbox", only(MODE_NAMES, (key) => key !== "car" && setup.modes.includes(key)), ["walk", "transit"]);
$("layers").onchange = () => {
  const span = status.layers[checked("layers")[0]];
  if (isOutside(span)) setTime(span[0]);
  timeChanged();
};
$("day").onchange = $("minute").oninput = timeChanged;
$("tools").onchange = toolChanged;
$("modes").onchange = $("prefer").onchange = $("arrive").onchange = ask;
$("clear").onclick = () => { dropPins(); ask(); };
playsThrough($("play"), () => {
  $("minute").value = (Number($("minute").value) + (checked("layers")[0] === "forecast" ? 5 : 60)) % 1440;
  $("layers").onchange();
});
setInterval(async () => {
  const published = status.published_at;
  status = await json("api/status").catch(() => status);
  showAge();
  if (status.published_at !== published) drawLayer();
}, 30_000);
toolChanged();
$("layers").onchange();
