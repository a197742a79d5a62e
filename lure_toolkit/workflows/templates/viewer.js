"use strict";
const MOST_ZOOM = 32; // screen pixels for each pixel of the image
const GRIP = 20; // how near a drag must start to the divider to move it, in screen pixels
const byId = (id) => document.getElementById(id);
const [viewer, pair, removed, divider, menu] = ["viewer", "pair", "removed", "divider", "view"].map(byId);
const axes = [...document.querySelectorAll(".axis")];
const plates = [...byId("pictures").children];
const views = [...menu.options].map((option) =>
  Object.fromEntries(Object.entries(option.dataset).map(([key, value]) => [key, Number(value)])));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// A zoom of 0 fits the picture. The centre is in the picture's own pixels.
let zoom = 0;
let centre = [0, 0];

function geometry() {
  const view = views[menu.selectedIndex];
  const sides = [view.columns, view.rows];
  const room = [pair.clientWidth, pair.clientHeight];
  const fit = Math.min(room[0] / sides[0], room[1] / sides[1]);
  const scale = Math.max(zoom, fit);
  const middle = sides.map((side, i) => {
    const half = room[i] / scale / 2;
    return side > 2 * half ? clamp(centre[i], half, side - half) : side / 2;
  });
  const corner = middle.map((at, i) => Math.round(room[i] / 2 - at * scale));
  return { view, sides, room, fit, scale, middle, corner };
}

function pictures() {
  const index = axes.reduce((sum, axis) => sum * (Number(axis.max) + 1) + axis.valueAsNumber, menu.selectedIndex);
  return [...plates[index].children];
}

function cleared(canvas, { room }) {
  [canvas.width, canvas.height] = room.map((side) => Math.round(side * devicePixelRatio));
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.imageSmoothingEnabled = false; // smoothing would hide the noise
  return pen;
}

function paint(pen, picture, { sides, scale, corner, room }, from = 0) {
  pen.save();
  pen.beginPath();
  pen.rect(from, 0, room[0], room[1]);
  pen.clip();
  pen.drawImage(picture, ...corner, sides[0] * scale, sides[1] * scale);
  pen.restore();
}

function outlineWindows(pen, { view, scale, corner }) {
  pen.font = "bold 14px sans-serif";
  pen.lineWidth = 2;
  views.slice(1).forEach(({ left, top, columns, rows }, index) => {
    const [x, y, width, height] = [left, top, columns, rows].map((length) => (length * scale) / view.step);
    pen.strokeStyle = pen.fillStyle = "#ffe600";
    pen.strokeRect(corner[0] + x, corner[1] + y, width, height);
    pen.fillRect(corner[0] + x, corner[1] + y, 16, 17);
    pen.fillStyle = "#000";
    pen.fillText(index + 1, corner[0] + x + 3, corner[1] + y + 13);
  });
}

function drawDivider(pen, x, height) {
  pen.fillStyle = "#0b57d0";
  pen.strokeStyle = "#fff";
  pen.lineWidth = 1;
  pen.beginPath();
  pen.rect(x - 1.5, -1, 3, height + 2);
  pen.roundRect(x - 7, height / 2 - 18, 14, 36, 7);
  pen.stroke();
  pen.fill();
}

function describe({ view, sides, room, scale, corner }) {
  const [columns, rows] = [view.left, view.top].map((start, i) =>
    [Math.floor(-corner[i] / scale), Math.ceil((room[i] - corner[i]) / scale) - 1]
      .map((at) => start + view.step * clamp(at, 0, sides[i] - 1)).join(" to "));
  byId("seen").value = `Rows ${rows} and columns ${columns}, at ${Math.round((100 * scale) / view.step)}%.`;
  for (const axis of axes) {
    const label = JSON.parse(axis.dataset.labels)[axis.value];
    axis.setAttribute("aria-valuetext", label);
    axis.nextElementSibling.value = label;
  }
}

function draw() {
  const now = geometry();
  if (!now.fit) return; // a hidden frame has no size
  const [before, after, taken] = pictures();
  const [left, right] = [cleared(pair, now), cleared(removed, now)];
  const split = Math.round((now.room[0] * divider.value) / 100);
  centre = now.middle;
  paint(left, before, now);
  paint(left, after, now, split);
  paint(right, taken, now);
  if (menu.selectedIndex === 0) outlineWindows(left, now);
  drawDivider(left, split, now.room[1]);
  viewer.classList.toggle("zoomed", zoom > now.fit);
  describe(now);
}

// Zooms are powers of two, so that all pixels have one size. The point `at` stays where it is.
function zoomBy(steps, at) {
  const { scale, fit, room } = geometry();
  const power = steps > 0 ? Math.floor(Math.log2(scale)) + 1 : Math.ceil(Math.log2(scale)) - 1;
  zoom = Math.min(2 ** power, MOST_ZOOM);
  if (zoom <= fit) zoom = 0;
  if (at) centre = centre.map((middle, i) => middle + (at[i] - room[i] / 2) * (1 / scale - 1 / (zoom || fit)));
  draw();
}

function fitPicture() {
  zoom = 0;
  draw();
}

function moveBy(...distances) {
  const { scale } = geometry();
  centre = centre.map((middle, i) => middle + distances[i] / scale);
  draw();
}

function onKey(event) {
  const step = pair.clientWidth / 8;
  const zooms = { "+": () => zoomBy(1), "=": () => zoomBy(1), "-": () => zoomBy(-1), 0: fitPicture };
  const moves = { ArrowLeft: [-step, 0], ArrowRight: [step, 0], ArrowUp: [0, -step], ArrowDown: [0, step] };
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in zooms) zooms[event.key]();
  else if (event.key in moves && zoom) moveBy(...moves[event.key]);
  else return;
  event.preventDefault();
}

function onDragStart(start) {
  const canvas = start.target;
  const isNear = Math.abs(start.offsetX - (canvas.clientWidth * divider.value) / 100) < GRIP;
  const movesDivider = canvas === pair && (isNear || !zoom);
  let last = start;
  canvas.setPointerCapture(start.pointerId);
  canvas.onlostpointercapture = () => (canvas.onpointermove = null);
  canvas.onpointermove = (event) => {
    if (event.pointerId !== start.pointerId) return;
    if (movesDivider) {
      divider.value = (100 * event.offsetX) / canvas.clientWidth;
      draw();
    } else {
      moveBy(last.clientX - event.clientX, last.clientY - event.clientY);
    }
    last = event;
  };
}

for (const canvas of [pair, removed]) {
  canvas.onkeydown = onKey;
  canvas.onpointerdown = onDragStart;
  canvas.ondblclick = (event) => zoomBy(event.shiftKey ? -1 : 1, [event.offsetX, event.offsetY]);
}
for (const input of [divider, ...axes]) input.oninput = draw;
menu.onchange = byId("fit").onclick = fitPicture;
byId("in").onclick = () => zoomBy(1);
byId("out").onclick = () => zoomBy(-1);
byId("pictures").hidden = true;
viewer.hidden = false;
addEventListener("load", draw);
new ResizeObserver(draw).observe(pair);
