// A terminal's colours and weights. A style is one character, so that a row's make a string.

export const PLAIN = "\0";

// In a terminal's order. Backgrounds are left out, and so black and white are the usual colour.
const COLOURS = ["", "red", "green", "yellow", "blue", "magenta", "cyan", ""];
const COLOUR = 7;
const BOLD = 8;
const FAINT = 16;

/** The nearest of the eight, which are all easy to read. */
function fromChannels(channels: number[]): number {
  const middle = (Math.max(...channels) + Math.min(...channels)) / 2;
  return channels.reduce((bits, each, place) => bits | (each > middle ? 1 << place : 0), 0);
}

function fromPalette(entry: number): number {
  if (entry < 16 || entry > 231) return entry < 16 ? entry % 8 : 0;
  return fromChannels([36, 6, 1].map((step) => Math.floor((entry - 16) / step) % 6));
}

/** Takes the rest of a colour's codes off the list. */
const takeColour = (codes: number[]): number =>
  codes.shift() === 5 ? fromPalette(codes.shift() ?? 0) : fromChannels(codes.splice(0, 3));

export function restyle(style: string, parameters: string): string {
  let bits = style.charCodeAt(0);
  const paint = (colour: number): number => (bits & ~COLOUR) | colour;
  const codes = parameters.replace("::", ":").split(/[;:]/).map(Number);
  for (let code = codes.shift(); code !== undefined; code = codes.shift()) {
    if (code === 0) bits = 0;
    else if (code === 1) bits |= BOLD;
    else if (code === 2) bits |= FAINT;
    else if (code === 22) bits &= COLOUR;
    else if (code === 38) bits = paint(takeColour(codes));
    else if (code === 48 || code === 58) takeColour(codes);
    else if (code === 39) bits = paint(0);
    else if ((code >= 30 && code <= 37) || (code >= 90 && code <= 97)) bits = paint(code % 10);
  }
  return String.fromCharCode(bits);
}

export function classOf(style: string): string {
  const bits = style.charCodeAt(0);
  const names = [COLOURS[bits & COLOUR], bits & BOLD && "bold", bits & FAINT && "faint"];
  return names.flatMap((name) => (name ? [`log-${name}`] : [])).join(" ");
}
