// One person's probability bars and rolling timeline.

const TIMELINE_SECONDS = 20;
const GAP_SECONDS = 0.6;

function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

class Charts {
  constructor(bars, canvas, chooser, expressions) {
    Object.assign(this, { canvas, chooser, expressions, history: [], ids: "" });
    this.bars = expressions.map(([name, colour]) => {
      const [fill, value] = [make("b", { style: `background:${colour}` }), make("output", {}, "–")];
      const label = make("span", {}, name);
      bars.append(make("div", { className: "fp-bar" }, label, make("i", {}, fill), value));
      return { name, fill, value };
    });
  }

  update(time, faces) {
    this.history.push({ time, faces });
    while (this.history[0].time < time - TIMELINE_SECONDS) this.history.shift();
    this.offer(faces.map((face) => face.track_id));
    const id = Number(this.chooser.value);
    const shown = faces.find((face) => face.track_id === id);
    for (const { name, fill, value } of this.bars) {
      const share = shown?.probabilities[name];
      fill.style.transform = `scaleX(${share ?? 0})`;
      value.textContent = shown ? `${Math.round(100 * share)}%` : "–";
    }
    this.plot(time, id);
  }

  // Keeps the chosen person for as long as they are in view.
  offer(ids) {
    const sorted = [...ids].sort((a, b) => a - b);
    if (!ids.length || sorted.join() === this.ids) return;
    const chosen = Number(this.chooser.value);
    this.ids = sorted.join();
    this.chooser.replaceChildren(...sorted.map((id) => make("option", { value: id }, `#${id}`)));
    this.chooser.value = ids.includes(chosen) ? chosen : ids[0];
  }

  // Stacked columns: many small rectangles paint much faster than long curves.
  plot(now, id) {
    const { width, height } = this.canvas;
    const context = this.canvas.getContext("2d");
    const place = (time) => Math.round(width * (1 + (time - now) / TIMELINE_SECONDS));
    context.clearRect(0, 0, width, height);
    this.history.forEach(({ time, faces }, index) => {
      const face = faces.find((candidate) => candidate.track_id === id);
      const left = place(Math.max(this.history[index - 1]?.time ?? time, time - GAP_SECONDS));
      let top = 0;
      for (const [name, colour] of face ? this.expressions : []) {
        const bottom = top + face.probabilities[name] * height;
        if (Math.round(bottom) > Math.round(top)) {
          context.fillStyle = colour;
          context.fillRect(left, Math.round(top), place(time) - left, Math.round(bottom) - Math.round(top));
        }
        top = bottom;
      }
    });
  }
}
