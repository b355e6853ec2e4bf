package planner

import "container/heap"

// takeTurns calls turn with whichever server comes first by the comparison,
// until turn has returned false for each. A turn may change only that server's
// place in the order, unless the order need not be exact.
func takeTurns(servers []*server, compare func(a, b *server) int, turn func(*server) bool) {
	q := &queue{servers: append([]*server(nil), servers...), compare: compare}
	heap.Init(q)
	for q.Len() > 0 {
		if turn(q.servers[0]) {
			heap.Fix(q, 0)
		} else {
			heap.Pop(q)
		}
	}
}

type queue struct {
	servers []*server
	compare func(a, b *server) int
}

func (q *queue) Len() int      { return len(q.servers) }
func (q *queue) Swap(i, j int) { q.servers[i], q.servers[j] = q.servers[j], q.servers[i] }
func (q *queue) Push(s any)    { q.servers = append(q.servers, s.(*server)) }

func (q *queue) Less(i, j int) bool {
	order := q.compare(q.servers[i], q.servers[j])
	return order < 0 || order == 0 && q.servers[i].rank < q.servers[j].rank
}

func (q *queue) Pop() any {
	last := q.servers[len(q.servers)-1]
	q.servers = q.servers[:len(q.servers)-1]
	return last
}
