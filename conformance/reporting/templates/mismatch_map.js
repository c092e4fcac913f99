// Draws the JUnit property `mismatch_map` on the canvas of a figure.
function drawMismatch(figure, picture) {
  const parts = picture.split(" ");
  const [[height, width], tile, cell] = parts.slice(0, 3).map((pair) => pair.split("x").map(Number));
  const bits = atob(parts[3]);
  // Elements are square unless the matrix would then be a sliver.
  const scale = Math.min(300 / height, 640 / width, 24);
  const [down, across] = [height, width].map((extent) => Math.max(scale, Math.min(24, 60 / extent)));
  const canvas = Object.assign(figure.querySelector("canvas"), { height: height * down + 1, width: width * across + 1 });
  const pen = canvas.getContext("2d");
  pen.fillStyle = "#dafbe1";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.fillStyle = "#cf222e";
  const perRow = Math.ceil(width / cell[1]);
  for (let index = 0; index < 8 * bits.length; index++) {
    if (bits.charCodeAt(index >> 3) & (128 >> index % 8)) {
      const [x, y] = [(index % perRow) * cell[1] * across, Math.floor(index / perRow) * cell[0] * down];
      pen.fillRect(Math.floor(x), Math.floor(y), Math.ceil(cell[1] * across), Math.ceil(cell[0] * down));
    }
  }
  pen.fillStyle = "#24292f";
  for (let y = 0; y <= height && tile[0] * down > 2; y += tile[0]) pen.fillRect(0, Math.floor(y * down), canvas.width, 1);
  for (let x = 0; x <= width && tile[1] * across > 2; x += tile[1]) pen.fillRect(Math.floor(x * across), 0, 1, canvas.height);
  figure.querySelector("figcaption").textContent =
    `${parts[0]} elements, with lines between tiles of ${parts[1]}. ` +
    (parts[2] === "1x1"
      ? "Each square is one element. Red ones are wrong."
      : `Each square is ${parts[2]} elements. Red ones have a wrong element.`);
}
