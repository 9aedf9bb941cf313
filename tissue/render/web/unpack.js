// Undoes packing.py. The page joins these scripts into one module, so they share their names.

async function unpack({ packed, width, running, bits }, rows) {
  const text = atob(packed);
  const deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());

  const count = planes.length / width;
  const numbers = new Int32Array(count);
  for (let i = 0; i < count; i++) {
    let folded = 0;
    for (let plane = 0; plane < width; plane++) folded |= planes[plane * count + i] << (8 * plane);
    numbers[i] = (folded >>> 1) ^ -(folded & 1);
  }
  if (running) for (let i = 1; i < count; i++) numbers[i] += numbers[i - 1];
  if (!bits) return numbers;

  const { node, nNodes } = rows;
  const last = new Int32Array(nNodes);
  const mask = 2 ** bits - 1;
  for (let i = 0; i < count; i++) numbers[i] = last[node[i]] = (last[node[i]] + numbers[i]) & mask;
  return bits <= 16 ? new Uint16Array(numbers) : numbers;
}

/** Puts an array in the place of everything that is packed, at any depth. */
async function unpackAll(content) {
  content.node = await unpack(content.node);
  async function visit(holder) {
    for (const [key, value] of Object.entries(holder)) {
      if (!value || typeof value !== "object" || ArrayBuffer.isView(value)) continue;
      if ("packed" in value) holder[key] = await unpack(value, content);
      else await visit(value);
    }
  }
  await visit(content);
  return content;
}
