// Shapes as pixels: which node each pixel shows, and how it is shaded. While nothing moves, a new
// frame then costs one look-up a pixel, however many cells there are. It needs no graphics card.

const LAMP = [-0.35, -0.45, 0.82];

class Raster {
  constructor(width, height) {
    Object.assign(this, { width, height });
    this.slots = new Int32Array(width * height); // a node plus 1, or 0 for the background
    this.tones = new Int16Array(width * height); // from -256 for black to 256 for white
    this.best = new Float32Array(width * height);
    this.second = new Float32Array(width * height);
    this.image = new ImageData(width, height);
    this.crossings = new Float64Array(64);
  }

  clear() {
    this.slots.fill(0);
    this.tones.fill(0);
    this.best.fill(-Infinity);
    this.second.fill(-Infinity);
  }

  /** Fills what the first `count` edges (x0, y0, x1, y1) enclose, by the even-odd rule. */
  polygon(node, edges, count, top, bottom) {
    const { width, height, slots } = this;
    if (this.crossings.length < count) this.crossings = new Float64Array(count);
    const crossings = this.crossings;
    for (let row = Math.max(0, Math.round(top)); row < Math.min(height, bottom); row++) {
      const y = row + 0.5;
      let found = 0;
      for (let e = 0; e < 4 * count; e += 4) {
        const y0 = edges[e + 1],
          y1 = edges[e + 3];
        if (y0 <= y === y1 <= y) continue;
        const x = edges[e] + ((y - y0) / (y1 - y0)) * (edges[e + 2] - edges[e]);
        let place = found++;
        for (; place > 0 && crossings[place - 1] > x; place--)
          crossings[place] = crossings[place - 1];
        crossings[place] = x;
      }
      for (let k = 0; k < found; k += 2) {
        // Rounded corners leave hairline gaps between cells, which this overlap closes.
        const stop = Math.min(width, Math.round(crossings[k + 1] + 0.02));
        for (let x = Math.max(0, Math.round(crossings[k] - 0.02)); x < stop; x++)
          slots[row * width + x] = node + 1;
      }
    }
  }

  /** A smooth white line. It is walked along its longer axis u, and across it along v. */
  border(x0, y0, x1, y1, thickness) {
    const { width, height, tones } = this;
    const flat = Math.abs(x1 - x0) > Math.abs(y1 - y0);
    const u0 = flat ? x0 : y0,
      u1 = flat ? x1 : y1,
      v0 = flat ? y0 : x0,
      v1 = flat ? y1 : x1;
    if (u0 === u1) return;
    const slope = (v1 - v0) / (u1 - u0);
    const half = (thickness / 2) * Math.sqrt(1 + slope * slope);
    const stop = Math.min(flat ? width : height, Math.round(Math.max(u0, u1)));
    for (let u = Math.max(0, Math.round(Math.min(u0, u1))); u < stop; u++) {
      const middle = v0 + (u + 0.5 - u0) * slope;
      const end = Math.min(flat ? height : width, middle + half);
      for (let v = Math.max(0, Math.floor(middle - half)); v < end; v++) {
        const tone = 256 * (Math.min(v + 1, middle + half) - Math.max(v, middle - half));
        const pixel = flat ? v * width + u : u * width + v;
        if (tone > tones[pixel]) tones[pixel] = tone;
      }
    }
  }

  /** Claims the pixels within `radius` that no nearer centre has: a Voronoi cell, cut to a disc. */
  disc(node, x, y, radius) {
    const { width, height, slots, best, second } = this;
    for (let row = Math.max(0, Math.round(y - radius)); row < Math.min(height, y + radius); row++) {
      const room = radius * radius - (row + 0.5 - y) ** 2;
      if (room < 0) continue;
      const reach = Math.sqrt(room),
        stop = Math.min(width, Math.round(x + reach));
      for (let column = Math.max(0, Math.round(x - reach)); column < stop; column++) {
        const u = column + 0.5 - x,
          inside = room - u * u,
          pixel = row * width + column;
        if (inside > best[pixel]) {
          second[pixel] = best[pixel];
          best[pixel] = inside;
          slots[pixel] = node + 1;
        } else if (inside > second[pixel]) second[pixel] = inside;
      }
    }
  }

  /** Two squared distances differ by twice the centres' spacing times the way to their border. */
  bordersOfDiscs(spacing, thickness) {
    const { slots, tones, best, second } = this;
    const [strength, perUnit] = [256 * Math.min(1, thickness), 1 / (2 * spacing)];
    const reach = Math.max(1, thickness) / 2 + 0.5;
    for (let pixel = 0; pixel < slots.length; pixel++) {
      const cover = reach - (best[pixel] - (second[pixel] > 0 ? second[pixel] : 0)) * perUnit;
      if (cover > 0 && slots[pixel]) tones[pixel] = strength * (cover < 1 ? cover : 1);
    }
  }

  /** An opaque ball, lit from the upper left. `fog` runs from 0 at the front to 1 at the back. */
  ball(node, x, y, z, radius, fog) {
    const { width, height, slots, tones, best } = this;
    const [lampX, lampY, lampZ] = LAMP;
    for (let row = Math.max(0, Math.floor(y - radius)); row < Math.min(height, y + radius); row++) {
      for (
        let column = Math.max(0, Math.floor(x - radius));
        column < Math.min(width, x + radius);
        column++
      ) {
        const pixel = row * width + column;
        if (z + radius <= best[pixel]) continue;
        const u = (column + 0.5 - x) / radius,
          v = (row + 0.5 - y) / radius;
        if (u * u + v * v >= 1) continue;
        const w = Math.sqrt(1 - u * u - v * v);
        if (z + w * radius <= best[pixel]) continue;
        const light = Math.max(0, u * lampX + v * lampY + w * lampZ);
        best[pixel] = z + w * radius;
        slots[pixel] = node + 1;
        tones[pixel] = 256 * ((0.45 + 0.7 * light) * (1 - 0.35 * fog) - 1);
      }
    }
  }

  /** The picture, from a `pixelOf` colour for each slot. */
  paint(colors) {
    const { slots, tones } = this;
    const pixels = new Int32Array(this.image.data.buffer);
    for (let pixel = 0; pixel < pixels.length; pixel++) {
      const color = colors[slots[pixel]],
        tone = tones[pixel];
      if (tone === 0) {
        pixels[pixel] = color;
        continue;
      }
      // Red and blue are scaled in one multiplication.
      const kept = 256 - Math.abs(tone),
        white = tone > 0 ? tone : 0;
      const outer = (Math.imul(color & 0xff00ff, kept) + Math.imul(0xff00ff, white)) >>> 8;
      const green = ((color & 0xff00) * kept + 0xff00 * white) >>> 8;
      pixels[pixel] = 0xff000000 | (outer & 0xff00ff) | (green & 0xff00);
    }
    return this.image;
  }
}

const pixelOf = ([red, green, blue]) => 0xff000000 | (blue << 16) | (green << 8) | red;
