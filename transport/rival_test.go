package transport

import "testing"

type contents struct{ written, blank bool }

func (c contents) Written() bool { return c.written }
func (c contents) Blank() bool   { return c.blank }

func TestOnlyAnEmptyClusterGivesWayAndOnlyToAFounderWithData(t *testing.T) {
	blank, rival := contents{blank: true}, hello{Identity: Identity{Name: "n3"}, Written: true}
	for name, c := range map[string]struct {
		self     contents
		members  []hello
		outsider hello
		stops    bool
	}{
		"empty founders":         {blank, []hello{{}}, rival, true},
		"a founder on its own":   {blank, nil, rival, false},
		"a founder that is late": {blank, []hello{{Written: true}, {}}, rival, false},
		"a node with data":       {contents{written: true}, []hello{{}}, rival, false},
		"a node that replays":    {contents{}, []hello{{}}, rival, false},
		"an empty outsider":      {blank, []hello{{}}, hello{Identity: rival.Identity}, false},
		"another name":           {blank, []hello{{}}, hello{Identity: Identity{Name: "x"}, Written: true}, false},
	} {
		for _, outsiderFirst := range []bool{false, true} {
			n := newNode(t, 1, never)
			n.config.Contents = c.self
			if outsiderFirst {
				n.noteOutsider(&peer{name: "n3"}, "there", c.outsider)
			}
			for _, h := range c.members {
				n.noteMember(h)
			}
			if !outsiderFirst {
				n.noteOutsider(&peer{name: "n3"}, "there", c.outsider)
			}
			if stopped := n.ctx.Err() != nil; stopped != c.stops {
				t.Errorf("%s, the outsider first %t: stopped is %t", name, outsiderFirst, stopped)
			}
		}
	}
}
