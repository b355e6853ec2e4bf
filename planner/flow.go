package planner

// network finds a maximum flow, by Dinic's algorithm. Edges are numbered in
// pairs, so that e^1 is the reverse of e.
type network struct {
	edges []edge
	first []int32 // each node's newest edge

	level []int32 // each node's distance from the source
	next  []int32 // each node's first edge that may still lead to the sink
}

type edge struct{ to, sibling, room int32 }

const noEdge = -1

func (n *network) addNode() int32 {
	n.first = append(n.first, noEdge)
	return int32(len(n.first) - 1)
}

func (n *network) addEdge(from, to int32, capacity int) int32 {
	e := int32(len(n.edges))
	n.edges = append(n.edges, edge{to, n.first[from], int32(capacity)}, edge{from, n.first[to], 0})
	n.first[from], n.first[to] = e, e+1
	return e
}

// used reports whether anything flows along an edge.
func (n *network) used(e int32) bool { return n.edges[e^1].room > 0 }

// fill sends as much as it can from source to sink.
func (n *network) fill(source, sink int32) {
	for n.measure(source, sink) {
		n.next = append(n.next[:0], n.first...)
		for n.send(source, sink) {
		}
	}
}

// measure sets the levels, and reports whether the sink is within reach.
func (n *network) measure(source, sink int32) bool {
	n.level = make([]int32, len(n.first))
	n.level[source] = 1
	queue := append(make([]int32, 0, len(n.first)), source)
	for ; len(queue) > 0 && n.level[sink] == 0; queue = queue[1:] {
		from := queue[0]
		for e := n.first[from]; e != noEdge; e = n.edges[e].sibling {
			if to := n.edges[e].to; n.edges[e].room > 0 && n.level[to] == 0 {
				n.level[to] = n.level[from] + 1
				queue = append(queue, to)
			}
		}
	}
	return n.level[sink] != 0
}

// send sends one unit along a shortest path, if there still is one.
func (n *network) send(from, sink int32) bool {
	if from == sink {
		return true
	}
	for ; n.next[from] != noEdge; n.next[from] = n.edges[n.next[from]].sibling {
		e := n.next[from]
		if to := n.edges[e].to; n.edges[e].room > 0 && n.level[to] == n.level[from]+1 && n.send(to, sink) {
			n.edges[e].room--
			n.edges[e^1].room++
			return true
		}
	}
	return false
}
