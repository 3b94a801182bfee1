// Holds a frame while the server analyses it, then shows that same frame with its overlay.

const LONGEST_SIDE = 854; // larger frames cost the browser more than they help the nets
const JPEG_QUALITY = 0.85;

function resize(canvas, width, height) {
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
}

function decodePng(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return createImageBitmap(new Blob([bytes], { type: "image/png" }));
}

class Stage {
  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d", { alpha: false });
    this.held = document.createElement("canvas");
    this.heldContext = this.held.getContext("2d", { alpha: false, willReadFrequently: true });
  }

  // Returns the frame as base64 JPEG. toBlob would wait for the browser to be idle.
  hold(video) {
    const scale = Math.min(1, LONGEST_SIDE / Math.max(video.videoWidth, video.videoHeight));
    resize(this.held, Math.round(video.videoWidth * scale), Math.round(video.videoHeight * scale));
    this.heldContext.drawImage(video, 0, 0, this.held.width, this.held.height);
    return this.held.toDataURL("image/jpeg", JPEG_QUALITY).split(",")[1];
  }

  async show({ faces, masks }, { opacity, mirror }) {
    const pictures = await Promise.all(masks.map((mask) => decodePng(mask.png)));
    const { context, held } = this;
    resize(this.canvas, held.width, held.height);
    context.save();
    if (mirror) context.setTransform(-1, 0, 0, 1, held.width, 0);
    context.imageSmoothingEnabled = false;
    context.drawImage(held, 0, 0);
    context.globalAlpha = opacity;
    pictures.forEach((picture, index) => {
      context.drawImage(picture, masks[index].left, masks[index].top);
      picture.close();
    });
    context.restore();
    for (const face of faces) this.caption(face, mirror);
  }

  caption({ box: [x0, , x1, y1], caption }, mirror) {
    const { context, canvas } = this;
    const size = Math.round(Math.max(14, (13 * canvas.width) / (canvas.clientWidth || 640)));
    context.font = `600 ${size}px system-ui, sans-serif`;
    const [width, height] = [context.measureText(caption).width + size, size * 1.7];
    const centre = mirror ? canvas.width - (x0 + x1) / 2 : (x0 + x1) / 2;
    const left = Math.max(0, Math.min(centre - width / 2, canvas.width - width));
    const top = Math.min(y1 + size / 2, canvas.height - height);
    context.fillStyle = "rgb(15 23 42 / 85%)";
    context.beginPath();
    context.roundRect(left, top, width, height, size / 2);
    context.fill();
    context.fillStyle = "white";
    context.textBaseline = "middle";
    context.fillText(caption, left + size / 2, top + height / 2);
  }

  clear() {
    this.context.clearRect(0, 0, this.canvas.width, this.canvas.height);
  }
}
