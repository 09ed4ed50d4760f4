// Feeds brainsprite one picture, made of the scan and its colored z, and reads out the numbers.
async function startViewer(data) {
  const { colors, least, most } = data;
  async function unpack(text) {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Uint8Array(await new Response(stream).arrayBuffer());
  }

  const element = (id) => document.getElementById(id);
  const [X, Y, Z] = data.shape;
  const uptake = await unpack(data.uptake);
  const regions = data.regions && (await unpack(data.regions));
  const maps = {};
  for (const [name, text] of Object.entries(data.z)) maps[name] = await unpack(text);
  const map = () => maps[document.querySelector("[name=reference]:checked").value];
  const zOf = (byte) => (byte - data.zZero) * data.zStep;

  function paint() {
    const picture = new ImageData(Y, X * Z);
    const z = map(), opacity = Number(element("opacity").value), white = Number(element("white").value);
    for (let i = 0; i < uptake.length; i++) {
      const gray = Math.min(255, (255 * uptake[i] * data.uptakeStep) / white);
      const value = z[i] ? zOf(z[i]) : 0;
      const share = Math.abs(value) >= least ? opacity : 0;
      const color = colors[Math.round(((Math.max(-1, Math.min(1, value / most)) + 1) / 2) * (colors.length - 1))];
      for (let c = 0; c < 3; c++) picture.data[4 * i + c] = gray + share * (color[c] - gray);
      picture.data[4 * i + 3] = 255;
    }
    Object.assign(element("mosaic"), { width: Y, height: X * Z }).getContext("2d").putImageData(picture, 0, 0);
  }

  function voxelAt(mm) {
    const [x, y, z] = mm.map((value, axis) => Math.round((value - data.origin[axis]) / data.step));
    return { X: x, Y: y, Z: z };
  }

  function readOut(voxel) {
    const i = (voxel.X * Z + Z - 1 - voxel.Z) * Y + voxel.Y, z = map()[i];
    const mm = [voxel.X, voxel.Y, voxel.Z].map((at, axis) => Math.round(data.origin[axis] + at * data.step));
    const parts = [`x = ${mm[0]}, y = ${mm[1]}, z = ${mm[2]} mm`];
    if (regions && regions[i]) parts.push(data.names[regions[i]]);
    if (uptake[i]) parts.push(`uptake ${uptake[i] === 255 ? "over " : ""}${(uptake[i] * data.uptakeStep).toFixed(2)}`);
    if (z) parts.push(`z-score ${z === 1 || z === 255 ? "beyond " : ""}${zOf(z) > 0 ? "+" : ""}${zOf(z).toFixed(1)}`);
    element("readout").textContent = parts.join(" · ");
  }

  element("viewer").hidden = false;
  paint();
  const brain = brainsprite({
    canvas: "slices", sprite: "mosaic", nbSlice: { X, Y, Z }, numSlice: voxelAt(data.start),
    smooth: true, crosshair: true, colorCrosshair: "#ffd23f66", onclick: () => readOut(brain.numSlice),
  });
  function show() {
    brain.drawAll();
    readOut(brain.numSlice);
  }
  show();

  // Only a click tells brainsprite's position, so hovering is a click that is not drawn or kept.
  element("slices").addEventListener("mousemove", (event) => {
    if (event.buttons) return;
    const { numSlice, drawAll } = brain;
    Object.assign(brain, { numSlice: { ...numSlice }, drawAll() {} }).clickBrain(event);
    Object.assign(brain, { numSlice, drawAll });
  });
  element("slices").addEventListener("mouseleave", () => {
    // Or a drag that ends outside the picture would go on when the pointer comes back.
    element("slices").dispatchEvent(new Event("mouseup"));
    readOut(brain.numSlice);
  });
  element("slices").addEventListener("keydown", (event) => {
    const moves = { ArrowLeft: ["X", -1], ArrowRight: ["X", 1], ArrowDown: ["Y", -1], ArrowUp: ["Y", 1], PageDown: ["Z", -1], PageUp: ["Z", 1] };
    if (!moves[event.key]) return;
    const [axis, step] = moves[event.key];
    brain.numSlice[axis] = Math.max(0, Math.min(brain.nbSlice[axis] - 1, brain.numSlice[axis] + step));
    event.preventDefault();
    show();
  });
  document.addEventListener("input", () => {
    paint();
    brain.init();
    show();
  });
  for (const link of document.querySelectorAll("[data-mm]")) {
    link.addEventListener("click", () => {
      brain.numSlice = voxelAt(link.dataset.mm.split(" ").map(Number));
      show();
    });
  }
}

startViewer(JSON.parse(document.getElementById("volumes").textContent));
