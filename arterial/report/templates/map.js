// The speed map. Coordinates are metres east and north; map_data.py says how they are packed.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("map-data").textContent);
const canvas = $("map");
const pen = canvas.getContext("2d");
const COLOURS = ["#f0384a", "#fb8246", "#fdd05e", "#c8e6c0", "#6cc5e0", "#3f86e8"]; // slow to fast, apart to the colour-blind too
const GREY = "#303c48";
const WHOLE_DAY = 24;

async function unpack(text, Kind = Int32Array) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Kind(await new Response(stream).arrayBuffer());
}

async function unpackLines(packed) {
  const points = await unpack(packed.steps);
  for (let i = 2; i < points.length; i++) points[i] += points[i - 2];
  let end = 0;
  return Array.from(await unpack(packed.sizes), (size) => points.subarray(end, (end += 2 * size)));
}

const [links, others, cells] = await Promise.all([data.links, data.others, data.cells].map(unpackLines));
const [speeds, counts, name] = await Promise.all([unpack(data.speeds, Uint8Array), unpack(data.counts), unpack(data.name)]);
const [west, south, east, north] = data.view;
const view = { x: (west + east) / 2, y: (south + north) / 2, zoom: 0 }; // zoom is pixels a metre
const toScreenX = (x) => (x - view.x) * view.zoom + canvas.clientWidth / 2;
const toScreenY = (y) => (view.y - y) * view.zoom + canvas.clientHeight / 2;
const lineWidth = () => Math.min(Math.max(view.zoom * 7, 1.1), 5);

function shownSpeeds() {
  const hour = $("hour").value < 0 ? WHOLE_DAY : Number($("hour").value);
  const first = ($("days").selectedIndex * (WHOLE_DAY + 1) + hour) * links.length;
  return speeds.subarray(first, first + links.length);
}

// Calls visit(x0, y0, x1, y1) for each segment on the screen, moved `aside` pixels to its right.
function eachSegment(line, aside, visit) {
  const [width, height] = [view.width, view.height];
  for (let i = 2; i < line.length; i += 2) {
    const x0 = line[i - 2] * view.zoom + view.left, y0 = view.top - line[i - 1] * view.zoom;
    const x1 = line[i] * view.zoom + view.left, y1 = view.top - line[i + 1] * view.zoom;
    if (Math.max(x0, x1) < 0 || Math.min(x0, x1) > width || Math.max(y0, y1) < 0 || Math.min(y0, y1) > height) continue;
    const shift = aside / (Math.hypot(x1 - x0, y1 - y0) || 1), dx = (y0 - y1) * shift, dy = (x1 - x0) * shift;
    visit(x0 + dx, y0 + dy, x1 + dx, y1 + dy);
  }
}

function stroke(lines, colour, width, aside) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineCap: width > 2 ? "round" : "butt" });
  for (let first = 0; first < lines.length; first += 200) { // short paths draw far faster than one long one
    pen.beginPath();
    for (const line of lines.slice(first, first + 200)) {
      eachSegment(line, aside, (x0, y0, x1, y1) => { pen.moveTo(x0, y0); pen.lineTo(x1, y1); });
    }
    pen.stroke();
  }
}

function outline(cell) {
  const path = new Path2D();
  for (let i = 0; i < cell.length; i += 2) path.lineTo(toScreenX(cell[i]), toScreenY(cell[i + 1]));
  return path;
}

function draw() {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  view.zoom ||= Math.min(width / (east - west + 1), height / (north - south + 1), 2);
  Object.assign(view, { width, height, left: toScreenX(0), top: toScreenY(0) });

  const showsPickups = $("pickups").checked;
  const byColour = COLOURS.map(() => []), unknown = [];
  shownSpeeds().forEach((kmh, link) => {
    (kmh && !showsPickups ? byColour[data.steps.filter((step) => kmh >= step).length] : unknown).push(links[link]);
  });
  stroke(others.concat(unknown), links.length ? GREY : "#8497a9", Math.max(lineWidth() * 0.6, 0.8), 0);
  byColour.forEach((lines, step) => stroke(lines, COLOURS[step], lineWidth(), lineWidth() * 0.55));
  const most = data.pickups.reduce((one, other) => Math.max(one, other), 1);
  if (showsPickups) {
    cells.forEach((cell, number) => {
      pen.fillStyle = `rgba(253, 208, 94, ${0.06 + 0.74 * Math.sqrt(data.pickups[number] / most)})`;
      pen.fill(outline(cell));
    });
  }
  drawLabels(showsPickups, most);
  canvas.dataset.coloured = links.length - unknown.length;
}

function drawLabels(showsPickups, most) {
  const hour = Number($("hour").value), clock = (value) => `${String(value).padStart(2, "0")}:00`;
  $("hour-name").textContent = hour < 0 || showsPickups ? "Whole day" : `${clock(hour)}–${clock(hour + 1)}`;
  $("hour").disabled = $("days").disabled = $("play").disabled = showsPickups;
  const band = (step) => !step ? `under ${data.steps[0]}` : step < data.steps.length ? `${data.steps[step - 1]}–${data.steps[step]}` : `${data.steps[step - 1]} or more`;
  $("legend").innerHTML = showsPickups
    ? `<b>Pick-ups in a cell</b><br>brightest: ${most.toLocaleString("en")}`
    : `<b>km/h</b><br>${COLOURS.map((colour, step) => `<i style="background:${colour}"></i>${band(step)}`).join("<br>")}`;
  const metres = [10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 2e4, 5e4].find((length) => length * view.zoom > 55) ?? 1e5;
  $("scale").style.width = `${metres * view.zoom}px`;
  $("scale").textContent = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
}

let isQueued = false;
function redraw() {
  $("tip").hidden = true;
  if (!isQueued) requestAnimationFrame(() => { isQueued = false; draw(); });
  isQueued = true;
}

function zoomBy(factor, x = view.width / 2, y = view.height / 2) {
  const zoom = Math.min(Math.max(view.zoom * factor, 0.0004), 6), change = 1 / view.zoom - 1 / zoom;
  Object.assign(view, { x: view.x + (x - view.width / 2) * change, y: view.y - (y - view.height / 2) * change, zoom });
  redraw();
}

function moveBy(right, down) {
  Object.assign(view, { x: view.x + right / view.zoom, y: view.y - down / view.zoom });
  redraw();
}

function describe(x, y) {
  if ($("pickups").checked) {
    const cell = cells.findIndex((points) => pen.isPointInPath(outline(points), x * devicePixelRatio, y * devicePixelRatio));
    return cell < 0 ? "" : `${data.pickups[cell].toLocaleString("en")} pick-ups`;
  }
  let nearest = -1, least = 10;
  const shown = shownSpeeds();
  links.forEach((line, link) => shown[link] && eachSegment(line, lineWidth() * 0.55, (x0, y0, x1, y1) => {
    const along = Math.min(Math.max(((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / ((x1 - x0) ** 2 + (y1 - y0) ** 2), 0), 1);
    const distance = Math.hypot(x0 + along * (x1 - x0) - x, y0 + along * (y1 - y0) - y);
    if (distance < least) [nearest, least] = [link, distance];
  }));
  if (nearest < 0) return "";
  return `${data.names[name[nearest]] ?? "Unnamed road"}\n${shown[nearest]} km/h\n${counts[nearest].toLocaleString("en")} passages in all`;
}

canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
canvas.onpointerleave = () => { $("tip").hidden = true; };
canvas.onpointermove = canvas.onclick = (event) => {
  if (event.buttons) return moveBy(-event.movementX, -event.movementY);
  $("tip").textContent = describe(event.offsetX, event.offsetY);
  $("tip").hidden = !$("tip").textContent;
  Object.assign($("tip").style, { left: `${Math.min(event.offsetX + 14, view.width - 200)}px`, top: `${Math.min(event.offsetY + 14, view.height - 80)}px` });
};
canvas.ondblclick = (event) => zoomBy(2, event.offsetX, event.offsetY);
canvas.onwheel = (event) => { // only once clicked, so that the page still scrolls past it
  if (document.activeElement !== canvas && !event.ctrlKey) return;
  event.preventDefault();
  zoomBy(event.deltaY < 0 ? 1.25 : 0.8, event.offsetX, event.offsetY);
};
canvas.onkeydown = (event) => {
  const move = { ArrowLeft: [-80, 0], ArrowRight: [80, 0], ArrowUp: [0, -80], ArrowDown: [0, 80] }[event.key];
  const zoom = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key];
  if (move) { event.preventDefault(); moveBy(...move); }
  if (zoom) zoomBy(zoom);
};
$("zoom-in").onclick = () => zoomBy(1.5);
$("zoom-out").onclick = () => zoomBy(1 / 1.5);
$("hour").oninput = $("days").onchange = $("pickups").onchange = redraw;
let player = 0;
$("play").onclick = () => {
  player = player ? clearInterval(player) : setInterval(() => { $("hour").value = (Number($("hour").value) + 1) % 24; redraw(); }, 600);
  $("play").textContent = player ? "Pause" : "Play";
};
new ResizeObserver(redraw).observe(canvas);
