package planner

// takeTurns calls turn with whichever server comes first by the comparison, or
// else in the slice, until turn has returned false for each. Only the server
// that had the turn is compared anew.
func takeTurns(servers []*server, compare func(a, b *server) int, turn func(*server) bool) {
	// A binary tree in which each node has the first of its children, and nil comes last.
	leaves := 1
	for leaves < len(servers) {
		leaves *= 2
	}
	type entry struct {
		server *server
		leaf   int
	}
	tree := make([]entry, 2*leaves)
	settle := func(n int) {
		a, b := tree[2*n], tree[2*n+1]
		if a.server == nil || b.server != nil && compare(b.server, a.server) < 0 {
			a = b
		}
		tree[n] = a
	}
	for i, s := range servers {
		tree[leaves+i] = entry{s, leaves + i}
	}
	for n := leaves - 1; n > 0; n-- {
		settle(n)
	}
	for first := tree[1]; first.server != nil; first = tree[1] {
		if !turn(first.server) {
			tree[first.leaf].server = nil
		}
		for n := first.leaf / 2; n > 0; n /= 2 {
			settle(n)
		}
	}
}
