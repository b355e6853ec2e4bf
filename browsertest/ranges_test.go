package browsertest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/go-json-experiment/json"

	"github.com/partmap/partmap/api"
)

// seeCells walks the map from its first cell.
func (p *page) seeCells(readouts ...string) {
	p.t.Helper()
	p.focus("#cells")
	p.press(kb.Home)
	for _, readout := range readouts {
		p.see("#readout", readout)
		p.press(kb.ArrowRight)
	}
}

func TestRangesAreInKeyOrderAndLeadToTheirParents(t *testing.T) {
	p := newPage(t, "/partitions/r") // a parent has no record
	node := serve(p)
	const words = " /v1/maps/words"
	reshape := func(path string, request any) []api.Record {
		body, err := json.Marshal(request)
		must(t, err)
		var reshaped api.Reshaped
		must(t, json.Unmarshal([]byte(node.send("POST"+words+"/partitions/"+path, string(body))), &reshaped))
		return reshaped.Partitions
	}
	split := func(partition, at string) (lower, upper string) {
		halves := reshape(partition+"/split", api.SplitRequest{At: api.Some(at)})
		return halves[0].Partition, halves[1].Partition
	}
	node.send("PUT"+words, `{"hash":"ranges"}`)
	const whole = "r1-0"
	node.send("PUT"+words+"/partitions/"+whole, "s1")
	// The later keys get the earlier names. UTF-16 would put the face before the wide letter.
	belowFace, face := split(whole, "😀")
	belowWide, wide := split(belowFace, "ｚ")
	p.open(node.url + "/#map=words")
	p.see("#map", "3 ranges", "in key order")
	p.seeCells(belowWide+` is owned by s1 · from the start to "ｚ"`, wide, face+` is owned by s1 · from "😀" to the end`)

	const odd, shown = "<img src=x>  \t\u202e\x7f", `"<img src=x>  \t\u{202e}\u{7f}"`
	long := strings.Repeat("k", api.MaxKeyBytes-3) + "end"
	belowLong, fromLong := split(belowWide, long)
	first, fromOdd := split(belowLong, odd)
	node.send("PUT"+words+"/partitions/"+first, "s2")
	p.see("#feed", fromOdd+" split from "+belowLong, first+" moved from s1 to s2")
	p.see("#map", "5 ranges")
	p.seeCells(first, fromOdd, "kkk…kkk", wide, face)

	p.search("a key" + kb.Enter)
	p.see("#inspector", "Range "+fromOdd, `Before key "`+long+`"`)
	if got := evaluate[string](p, `document.querySelector("#inspector .key").innerText`); got != shown {
		t.Errorf("the key shows as %s, want %s", got, shown)
	}
	p.count("main img", 0)
	p.picture("ranges")
	p.fitsAPhone()

	merged := reshape(fromOdd+"/merge", api.MergeRequest{With: fromLong})[0].Partition
	p.see("#feed", fmt.Sprintf("%s merged from %s and %s", merged, fromOdd, fromLong))
	p.see("#inspector", "Its keys are now in "+merged+" History split or merged")
	p.see("#map", "4 ranges")
	p.seeCells(first, merged, wide, face)
	p.click("#parents a")
	p.see("#inspector", "Range "+belowLong, "From key the start", fmt.Sprintf("now in %s %s History", first, merged), "its keys were in "+belowWide)
	p.picture("ranges-parent")

	p.open(node.url + "/#map=words&at=3")
	p.see("#map", "2 ranges", "as it was at revision 3")
	p.seeCells(belowFace+` is owned by s1 · from the start to "😀"`, face)
	p.click("#later")
	p.see("#map", "3 ranges", "as it was at revision 4")
	p.seeCells(belowWide, wide, face)
	p.search("a key")
	p.see("#results", "in "+belowWide)

	node.send("PUT /v1/maps/orders", `{"partitions":2}`)
	node.send("PUT /v1/maps/orders/partitions/p1", "s3")
	p.open(node.url + "/#map=orders")
	p.see("#map", "2 partitions")
	node.send("POST /v1/maps/orders/grow", `{"partitions":4}`)
	p.see("#map", "4 partitions", "2 unowned")
	p.seeCells("p0 is unowned", "p1 is owned by s3", "p2 is unowned", "p3 is owned by s3")
	p.press(kb.Enter)
	p.see("#inspector", "Partition p3", "its keys were in p1")
}
