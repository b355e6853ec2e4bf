// A colour for each server, which it keeps for as long as its map is shown.

// All are light enough to carry dark text, on a light page or a dark one.
const palette = [0x7fa6e6, 0xe9b466, 0x74c2a4, 0xe2908a, 0xad9be0, 0xb4c46e, 0x6cc0d6, 0xe0a0c8, 0xbfa284, 0x98a6b8];
const shades = [1, 0.8, 1.09]; // for each further round of the palette

const assigned = new Map();

export function resetColors(servers) {
  assigned.clear();
  for (const server of servers) colorOf(server);
}

// colorOf returns {css, rgb}.
export function colorOf(server) {
  let color = assigned.get(server);
  if (!color) {
    const hex = palette[assigned.size % palette.length];
    const shade = shades[Math.floor(assigned.size / palette.length) % shades.length];
    const rgb = [hex >> 16, (hex >> 8) & 255, hex & 255].map((part) => Math.round(part * shade));
    assigned.set(server, (color = { css: `rgb(${rgb.join(" ")})`, rgb }));
  }
  return color;
}
