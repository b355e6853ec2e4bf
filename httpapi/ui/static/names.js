// Long names, cut down to the parts that tell them apart.

const longest = 28; // in a list or a table

// abbreviations gives each name its forms, from the whole to the shortest. Among its like,
// kafka-broker-7.kafka.svc:9092 has kafka-broker-7…, …broker-7… and …7….
export function abbreviations(names) {
  const root = new Map();
  const paths = Array.from(new Set(names), (name) => {
    let node = root;
    const words = name.split(/(?=[._:@-])/);
    // Each word's fork holds all that follow the same beginning, and "" if a name ends there.
    const forks = [...words, ""].map((word) => {
      const fork = node;
      node = fork.get(word) ?? fork.set(word, new Map()).get(word);
      return fork;
    });
    return { name, words, forks };
  });
  return new Map(paths.map(({ name, words, forks }) => {
    const tells = words.map((_, i) => forks[i].size > 1 || (i === words.length - 1 && forks[i + 1].size > 1));
    if (!tells.includes(true)) tells[Math.max(0, words.findIndex((word) => /\d/.test(word)))] = true;
    const last = tells.lastIndexOf(true);
    const keeping = (keeps) => words.map((word, i) => (keeps(i) ? word : "…")).join("").replace(/…+[._:@-]?/g, "…");
    return [name, [name, keeping((i) => i <= last), keeping((i) => tells[i] || tells[i + 1]), keeping((i) => tells[i]), keeping((i) => i === last)]];
  }));
}

let learned = null;
let forms = new Map();

// learnServers takes those of the map on show.
export function learnServers(servers) {
  if (servers === learned) return;
  learned = servers;
  forms = abbreviations(servers.some(({ server }) => server.length > longest) ? servers.map(({ server }) => server) : []);
}

// shortName leaves out the shortest form, which need not be unique.
export function shortName(server) {
  const unique = forms.get(server)?.slice(0, -1) ?? [server];
  return unique.find((form) => form.length <= longest) ?? unique.at(-1);
}

// withShortNames is for a message of the cluster.
export const withShortNames = (text) => text.replace(/[\w.:@-]*\w/g, shortName);
