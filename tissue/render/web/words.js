// Text on the page. Names come from users, so they only ever go in as text nodes.

const byId = (id) => document.getElementById(id);
const css = (rgb) => `rgb(${rgb.join(" ")})`;
const count = (number) => number.toLocaleString("en");
const clock = (time, { decimals }) => `t = ${time.toFixed(decimals)}`;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function swatch(rgb) {
  const made = element("i");
  made.className = "swatch";
  made.style.background = css(rgb);
  return made;
}

/** A level, and a bound on its distance from the recorded one that covers all rounding. */
function reading(level, row) {
  const value = level.at(row);
  if (Number.isNaN(value)) return "none";
  if (!level.error) return String(value);
  const power = Math.floor(Math.log10(level.error));
  const unit = 10 ** power;
  const [units, bound] = [Math.round(value / unit), Math.ceil(level.error / unit + 0.5)];
  if (power < -8 || power > 6) return `${units}e${power} ± ${bound}e${power}`;
  const written = (number) => (number * unit).toFixed(Math.max(0, -power));
  return `${written(units)} ± ${written(bound)}`;
}

/** The ends of a level's range for a picture. A constant's rounding must not fill it. */
function span({ low, high }) {
  if (high - low > 1e-12 * Math.abs(high)) return [low, high];
  const margin = Math.abs(high) / 2 || 1;
  return [low - margin, high + margin];
}

/** The labels of a scale's two ends, to three digits of the distance between them. */
function endLabels(low, high) {
  const unit = 10 ** (Math.floor(Math.log10(high - low)) - 2);
  return [low, high].map((end) => {
    const rounded = Number((Math.round(end / unit) * unit).toPrecision(15));
    const [usual, short] = [String(rounded), rounded.toExponential()];
    return usual.length > short.length + 1 ? short : usual;
  });
}
