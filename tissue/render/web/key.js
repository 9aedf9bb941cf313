// What colours mean. A colouring gives each row a colour, and draws its own key.

class ByFate {
  level = null;

  constructor(run, looks) {
    const pixels = Int32Array.from(looks.fateColors, pixelOf);
    const seen = new Uint8Array(pixels.length);
    for (const code of run.fate) seen[code] = 1;
    this.run = run;
    this.colorOf = (row) => pixels[run.fate[row]];
    this.entries = looks.fates.flatMap((name, code) => {
      const tally = element("small");
      tally.className = "faint";
      // Room for the largest count keeps the key from shifting as it plays.
      tally.style.minWidth = `${count(run.nNodes).length}ch`;
      return seen[code]
        ? [{ code, tally, item: element("span", swatch(looks.fateColors[code]), name, tally) }]
        : [];
    });
    this.key = this.entries.map(({ item }) => item);
  }

  show(frame) {
    const { fate, starts } = this.run;
    const counts = new Int32Array((this.entries.at(-1)?.code ?? 0) + 1);
    for (let row = starts[frame]; row < starts[frame + 1]; row++) counts[fate[row]]++;
    for (const { code, tally } of this.entries) tally.textContent = count(counts[code]);
  }
}

class ByLevel {
  constructor(level, looks) {
    const [low, high] = new Map(looks.limits).get(level.name) ?? span(level);
    const [ramp, missing] = [Int32Array.from(looks.ramp, pixelOf), pixelOf(looks.missing)];
    this.level = level;
    this.colorOf = (row) => {
      const share = Math.min(Math.max((level.at(row) - low) / (high - low), 0), 1);
      return Number.isNaN(share) ? missing : ramp[Math.round(share * (ramp.length - 1))];
    };
    const bar = Object.assign(element("canvas"), { width: ramp.length, height: 1 });
    bar
      .getContext("2d")
      .putImageData(new ImageData(new Uint8ClampedArray(ramp.buffer), ramp.length), 0, 0);
    const [left, right] = endLabels(low, high);
    this.key = [element("b", level.name), element("span", left, bar, right)];
    if (level.lacking) this.key.push(element("span", swatch(looks.missing), "none"));
  }

  show() {}
}
