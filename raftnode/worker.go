package raftnode

// maxTasks is how many tasks may wait for a worker before Submit blocks.
const maxTasks = 4096

// goWorker is a [Worker] on a goroutine of its own.
type goWorker struct {
	tasks chan func() error
	// ended closes once run has returned, with err.
	ended chan struct{}
	err   error
}

func newGoWorker() *goWorker {
	return &goWorker{tasks: make(chan func() error, maxTasks), ended: make(chan struct{})}
}

// run runs tasks until one fails, or stop is called.
func (w *goWorker) run() {
	defer close(w.ended)
	for task := range w.tasks {
		if w.err = task(); w.err != nil {
			return
		}
	}
}

// stop waits for the tasks that were submitted. No more may follow.
func (w *goWorker) stop() error {
	close(w.tasks)
	<-w.ended
	return w.err
}

func (w *goWorker) Submit(task func() error) {
	select {
	case w.tasks <- task:
	case <-w.ended:
	}
}

func (w *goWorker) Wait() error {
	reached := make(chan struct{})
	w.Submit(func() error {
		close(reached)
		return nil
	})
	select {
	case <-reached:
		return nil
	case <-w.ended:
		return w.err
	}
}
