package transport

import "time"

// A process that runs sends pings, however long its disk or its state machine
// keeps it waiting. So silence shows a frozen peer, or a cut link, well before
// Raft's heartbeats could, which wait for both.

const (
	// leastSilence is never taken for a death, since a healthy process on a busy machine can stand still that long.
	leastSilence = 500 * time.Millisecond
	// pauseFactor is how many times longer than a peer's recent pauses its silence must be.
	pauseFactor = 3
	// pauseMemory is for how many election timeouts a pause counts in full. Then it is halved.
	pauseMemory = 60
)

// silenceWatch judges one peer's silence. It counts its own steps, and not the
// time, so that a pause of this process is not held against the peer.
type silenceWatch struct {
	// least and most bound the steps of silence that mean a death. Past most, Raft's own timer has it.
	least, most int
	// quiet is how long the present silence is, up to most.
	quiet int
	// longest is that of the pauses that ended, and age how long it has stood.
	longest, age int
}

func newSilenceWatch(electionTimeout, step time.Duration) silenceWatch {
	most := int(electionTimeout / step)
	return silenceWatch{least: max(most/2, int(leastSilence/step)), most: most, quiet: most}
}

// step takes whether anything has come from the peer since the last one, and reports once that it has fallen silent.
func (w *silenceWatch) step(heard bool) (fellSilent bool) {
	if w.age++; w.age > pauseMemory*w.most {
		w.longest, w.age = w.longest/2, 0
	}
	if !heard {
		w.quiet = min(w.quiet+1, w.most)
		return w.quiet < w.most && w.quiet == max(w.least, pauseFactor*w.longest)
	}
	// A silence past the most was an outage, and says nothing of the peer's usual pauses.
	if w.quiet < w.most && w.quiet >= w.longest {
		w.longest, w.age = w.quiet, 0
	}
	w.quiet = 0
	return false
}

// watchSilence runs until the peer is forgotten.
func (t *Transport) watchSilence(p *peer) {
	step := t.heartbeat / 2
	watch := newSilenceWatch(t.config.ElectionTimeout, step)
	for watch.least < watch.most && sleep(p.ctx, step) {
		if watch.step(p.heard.Swap(false)) {
			t.inbox.Dead(p.id)
		}
	}
}
