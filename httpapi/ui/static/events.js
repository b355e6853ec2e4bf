// Reads Server-Sent Events from a fetch, which unlike EventSource can send a token.

// events yields each {event, id, data}, and calls heard whenever bytes arrive.
export async function* events(response, heard) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let fields = {};
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    heard();
    const lines = value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) {
      if (line !== "") {
        const colon = line.indexOf(": ");
        fields[line.slice(0, colon)] = line.slice(colon + 2);
        continue;
      }
      if (fields.data) yield { ...fields, data: JSON.parse(fields.data) };
      fields = {};
    }
  }
}
