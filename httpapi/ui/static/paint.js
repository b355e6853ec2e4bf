// Lays partitions out as cells, and paints them.

import { colorOf } from "./colors.js";
import { brief } from "./keys.js";
import { abbreviations } from "./names.js";

const maxCells = 100_000; // beyond it, a cell stands for several partitions
const maxSide = 120;
const maxHeight = 440;
const labelledSide = 46;
const notedSide = 56; // with room for a third line
const drawnSide = 7; // smaller cells are pixels of one image
const markSide = 8; // the least at which a mark can be told apart
const labelInk = "#14171c";
const faded = 0.18;
const fadedInk = 0.5;
const deadColor = { css: "rgb(179 38 30)", rgb: [179, 38, 30], ink: "#ffffff" }; // as in the legend

// A colouring has a cell's colour. It may have a note to write on it, in about so many characters, and a rank, by which one of several is shown.
export const byOwner = { colorOf: ({ owner }) => colorOf(owner), note: ({ start }, room) => start && brief(start, room) };

// layOut measures in the screen's own pixels, so that small cells stay sharp.
export function layOut(partitions, cssWidth) {
  const scale = devicePixelRatio;
  const width = Math.floor(cssWidth * scale);
  const each = Math.ceil(partitions / maxCells);
  const count = Math.ceil(partitions / each);
  const ideal = Math.max(1, Math.min(maxSide * scale, Math.sqrt((width * maxHeight * scale) / count)));
  const drawn = ideal >= drawnSide * scale;
  const columns = Math.max(1, drawn ? 4 * Math.ceil(width / ideal / 4) : Math.floor(width / Math.round(ideal)));
  const gap = drawn ? Math.round(Math.min(6 * scale, Math.max(1, ideal / 12))) : 0;
  const step = drawn ? (width + gap) / columns : Math.round(ideal);
  const rows = Math.ceil(count / columns);
  return { scale, width, height: Math.ceil(rows * step - gap), each, count, drawn, step, gap, columns, rows };
}

// boxOf returns a cell's x, y, width and height.
function boxOf({ step, gap, columns }, index) {
  const [column, row] = [index % columns, Math.floor(index / columns)];
  const [x, y, right, bottom] = [column, row, column + 1, row + 1].map((n) => Math.round(n * step));
  return [x, y, right - x - gap, bottom - y - gap];
}

// summarise returns one cell for several, with any mark among them. Without a rank it is
// a sample, so each server keeps its true part of the picture: the commonest
// owner would paint a mixed map in one colour.
function summarise(cells, start, each, { rank, isDown }) {
  if (each === 1) return cells[start];
  const end = Math.min(start + each, cells.length);
  const scatter = ((start * Math.SQRT2) % 1) * (end - start);
  const { name, owner } = cells[start + Math.floor(scatter)];
  const summary = { name, owner, target: null, gaps: false, dead: false };
  for (let i = start; i < end; i++) {
    if (rank && rank(cells[i]) > rank(summary)) [summary.name, summary.owner] = [cells[i].name, cells[i].owner];
    summary.target ??= cells[i].target;
    summary.gaps ||= cells[i].owner === null;
    summary.dead ||= isDown(cells[i].owner);
  }
  return summary;
}

// paint fades the cells that fail the test. Its colouring also says which owners are down.
export function paint(canvas, layout, cells, coloring, stands) {
  const { scale, drawn, count, each } = layout;
  [canvas.width, canvas.height] = [layout.width, layout.height];
  const pen = canvas.getContext("2d");
  const page = getComputedStyle(document.body);
  const theme = { ink: page.color, paper: page.backgroundColor, font: page.fontFamily };
  const shown = Array.from({ length: count }, (_, i) => summarise(cells, i * each, each, coloring));
  if (!drawn) return paintPixels(pen, layout, shown, coloring, stands, theme);
  // Not by a cell's own width, which is rounded either way.
  const labelled = layout.step - layout.gap >= labelledSide * scale;
  const labels = labelled && { names: abbreviations(shown.map(({ name }) => name)), owners: abbreviations(shown.map(({ owner }) => owner).filter(Boolean)) };
  shown.forEach((cell, i) => {
    pen.globalAlpha = stands(cell) ? 1 : faded;
    paintCell(pen, cell, coloring, boxOf(layout, i), scale, labels, theme);
  });
}

function paintCell(pen, cell, coloring, [x, y, width, height], scale, labels, theme) {
  const { name, owner, target } = cell;
  const dead = coloring.isDown(owner);
  const color = dead ? deadColor : owner && coloring.colorOf(cell);
  pen.beginPath();
  if (owner) {
    pen.roundRect(x, y, width, height, width / 11);
    pen.fillStyle = color.css;
    pen.fill();
  } else {
    pen.roundRect(x + scale / 2, y + scale / 2, width - scale, height - scale, width / 11);
    const inset = labels ? 0.36 : 0.2;
    pen.moveTo(x + width * inset, y + height * (1 - inset));
    pen.lineTo(x + width * (1 - inset), y + height * inset);
    [pen.strokeStyle, pen.lineWidth] = ["#8b919b", scale];
    pen.stroke();
  }
  // A faded cell is nearly the colour of the page, so it takes the page's ink.
  const isFaded = pen.globalAlpha < 1;
  if (isFaded) pen.globalAlpha = fadedInk;
  pen.fillStyle = owner && !isFaded ? color.ink ?? labelInk : theme.ink;
  [pen.strokeStyle, pen.lineWidth] = [pen.fillStyle, Math.min(1.5 * scale, width / 8)];
  if (!labels) {
    if (target) arrow(pen, x + width / 2, y + height / 2, Math.max(width / 2, drawnSide * scale - 2)).fill();
    else if (dead) cross(pen, x + width / 2, y + height / 2, width * 0.45).stroke();
    return;
  }
  const size = Math.min(15 * scale, width / 4.4);
  const margin = size * 0.7;
  pen.font = `600 ${size}px ${theme.font}`;
  pen.fillText(fitting(pen, labels.names.get(name), width - 2 * margin - (dead ? size * 0.6 : 0)), x + margin, y + margin + size * 0.85);
  if (dead) cross(pen, x + width - margin - size * 0.15, y + margin + size * 0.5, size * 0.55).stroke();
  pen.font = `${size * 0.88}px ${theme.font}`;
  const note = owner && height >= notedSide * scale && coloring.note?.(cell, (width - 2 * margin) / (size * 0.55));
  if (note) pen.fillText(note, x + margin, y + height / 2 + size * 0.4, width - 2 * margin);
  pen.fillText(fitting(pen, labels.owners.get(owner) ?? ["nobody"], width - 2 * margin - (target ? size : 0)), x + margin, y + height - margin);
  if (target) arrow(pen, x + width - margin - size * 0.3, y + height - margin - size * 0.33, size * 0.8).fill();
}

function paintPixels(pen, { scale, step, columns, rows }, shown, coloring, stands, theme) {
  const image = new ImageData(columns, rows);
  // Marks are larger than such cells, so each patch of the canvas gets one at most.
  const patch = markSide * scale;
  const [gaps, deaths, handoffs] = [new Set(), new Set(), new Set()];
  const patchOf = (i) => (Math.floor((Math.floor(i / columns) * step) / patch) << 16) | Math.floor(((i % columns) * step) / patch);
  shown.forEach((cell, i) => {
    const stood = stands(cell);
    if (cell.owner) {
      image.data.set((coloring.isDown(cell.owner) ? deadColor : coloring.colorOf(cell)).rgb, 4 * i);
      image.data[4 * i + 3] = stood ? 255 : 255 * faded;
    }
    if (stood && (!cell.owner || cell.gaps)) gaps.add(patchOf(i));
    if (stood && (cell.dead ?? coloring.isDown(cell.owner))) deaths.add(patchOf(i));
    if (stood && cell.target) handoffs.add(patchOf(i));
  });
  const pixels = new OffscreenCanvas(columns, rows);
  pixels.getContext("2d").putImageData(image, 0, 0);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(pixels, 0, 0, columns * step, rows * step);

  const corner = (mark) => [(mark & 0xffff) * patch, (mark >> 16) * patch];
  [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [theme.ink, theme.ink, scale * 0.75];
  for (const [x, y] of Array.from(gaps, corner)) {
    pen.beginPath();
    pen.moveTo(x, y + patch);
    pen.lineTo(x + patch, y);
    pen.stroke();
  }
  [pen.strokeStyle, pen.lineWidth] = [deadColor.css, scale * 1.5];
  for (const [x, y] of Array.from(deaths, corner)) cross(pen, x + patch / 2, y + patch / 2, patch * 0.7).stroke();
  [pen.strokeStyle, pen.lineWidth] = [theme.paper, scale];
  for (const [x, y] of Array.from(handoffs, corner)) {
    arrow(pen, x + patch / 2, y + patch / 2, patch).fill();
    pen.stroke();
  }
}

function arrow(pen, x, y, size) {
  pen.beginPath();
  pen.moveTo(x - size * 0.4, y - size / 2);
  pen.lineTo(x + size * 0.5, y);
  pen.lineTo(x - size * 0.4, y + size / 2);
  pen.closePath();
  return pen;
}

function cross(pen, x, y, size) {
  pen.beginPath();
  for (const side of [-size / 2, size / 2]) {
    pen.moveTo(x + side, y - size / 2);
    pen.lineTo(x - side, y + size / 2);
  }
  return pen;
}

// fitting returns the longest of a name's forms that fits, or else the end of the shortest.
function fitting(pen, forms, width) {
  const fits = forms.find((form) => pen.measureText(form).width <= width);
  if (fits) return fits;
  const text = forms.at(-1).replace(/^…|…$/g, "");
  const needed = pen.measureText(text).width;
  return needed <= width ? text : `…${text.slice(-Math.max(1, Math.floor((text.length * width) / needed) - 2))}`;
}

// frame outlines one cell, or the place of one that is too small to outline.
export function frame(canvas, layout, index) {
  const pen = canvas.getContext("2d");
  const [x, y, width, height] = boxOf(layout, index);
  const grow = Math.max(-layout.scale, (12 * layout.scale - width) / 2);
  const { color, backgroundColor } = getComputedStyle(document.body);
  pen.beginPath();
  pen.roundRect(x - grow, y - grow, width + 2 * grow, height + 2 * grow, width / 13);
  // The hottest cells are nearly as strong as the ink, so a line of paper sets it off.
  for (const [style, lineWidth] of [[backgroundColor, 5], [color, 2]]) {
    [pen.strokeStyle, pen.lineWidth] = [style, lineWidth * layout.scale];
    pen.stroke();
  }
}
