// Ties the live view together. Gradio provides `element`, and the page puts `config` first.

const CHART_MS = 100;
const CSV_SECONDS = 30 * 60;

const part = (id) => element.querySelector(`[data-id="${id}"]`);
const stage = new Stage(part("stage"));
const charts = new Charts(part("bars"), part("timeline"), part("person"), config.expressions);
const camera = new Camera(onFrame, say);
const link = new Link(say);
const hiddenParts = new Set();
const csvRows = [];
const recent = []; // the frames shown in the last two seconds
let newest = null; // when the frame that is waiting was captured
let [busy, running, wanted, inView, charted] = [false, false, true, false, 0];

function say(text) {
  if (part("message").textContent !== text) part("message").textContent = text;
}

function onFrame(captured) {
  newest = captured;
  if (!busy) analyseNewest();
}

// Frames that arrive meanwhile replace each other, so lag can't build up.
async function analyseNewest() {
  busy = true;
  try {
    while (newest !== null && link.isOpen && camera.video.videoWidth) {
      const [captured, jpeg] = [newest, stage.hold(camera.video)];
      newest = null;
      const time = captured / 1000;
      const answer = await link.ask({ time, jpeg, fine: part("fine").checked, hidden: [...hiddenParts] });
      if (!answer) break;
      await stage.show(answer, { opacity: part("opacity").value, mirror: part("mirror").checked });
      if (running) record(captured, answer);
    }
  } finally {
    busy = false;
  }
}

function record(captured, { faces, csv }) {
  const [now, time] = [performance.now(), captured / 1000];
  const frame = { captured, shown: now, latency: now - captured, faces: faces.length };
  element.dispatchEvent(new CustomEvent("facepeak-frame", { detail: frame, bubbles: true }));
  recent.push(frame);
  while (recent[0].shown < now - 2000) recent.shift();
  csvRows.push({ time, csv });
  while (csvRows[0].time < time - CSV_SECONDS) csvRows.shift();
  say(faces.length ? "" : "No face in view");
  if (now - charted < CHART_MS || recent.length < 2) return;
  charted = now;
  charts.update(time, faces);
  const rate = (1000 * (recent.length - 1)) / (now - recent[0].shown);
  const latency = recent.reduce((sum, own) => sum + own.latency, 0) / recent.length;
  part("stats").textContent = `${rate.toFixed(0)} FPS · ${latency.toFixed(0)} ms · ${config.backend}`;
}

// The camera is on only while somebody can see what it shows.
function syncPower() {
  const shouldRun = wanted && inView && !document.hidden;
  part("power").textContent = wanted ? "Stop camera" : "Start camera";
  if (shouldRun === running) return;
  running = shouldRun;
  say(running ? "Waiting for the camera…" : "The camera is off.");
  if (running) {
    camera.start();
    link.open();
  } else {
    camera.stop();
    link.close();
    stage.clear();
    part("stats").textContent = "";
  }
}

function showLegend() {
  const chips = (part("fine").checked ? config.fineParts : config.parts).map(([name, colour]) => {
    const chip = make("button", {}, make("i", { style: `background:${colour}` }), name.replaceAll("_", " "));
    const mark = () => chip.setAttribute("aria-pressed", !hiddenParts.has(name));
    chip.onclick = () => {
      if (!hiddenParts.delete(name)) hiddenParts.add(name);
      mark();
    };
    mark();
    return chip;
  });
  part("legend").replaceChildren(...chips);
}

function download(blob, name) {
  const href = URL.createObjectURL(blob);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10000);
}

part("opacity").value = config.opacity;
part("fine-name").textContent = `${config.fineParts.length + 1} classes`;
part("fine").onchange = showLegend;
part("power").onclick = () => {
  wanted = !wanted;
  syncPower();
};
part("snapshot").onclick = () => part("stage").toBlob((blob) => download(blob, "facepeak.png"));
part("csv").onclick = () => {
  const lines = [config.csvHeader, ...csvRows.map((row) => row.csv)];
  download(new Blob(lines, { type: "text/csv" }), "facepeak-timeline.csv");
};
showLegend();
document.addEventListener("visibilitychange", syncPower);
new ResizeObserver(() => {
  inView = element.offsetWidth > 0;
  syncPower();
}).observe(element);
