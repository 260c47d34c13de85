package store

import "sync"

// Gatherer has concurrent callers share one trip to the database. Whoever gets the
// turn takes all that is waiting, so there is no goroutine and no timer.
type Gatherer[In, Out any] struct {
	mu      sync.Mutex
	waiting *gathering[In, Out]
	turn    sync.Mutex
}

type gathering[In, Out any] struct {
	ins  []In
	outs []Out
	done chan struct{}
}

// Do returns what some caller's all makes of in. That sets the result of each of its ins.
func (g *Gatherer[In, Out]) Do(in In, all func(ins []In, outs []Out)) Out {
	g.mu.Lock()
	if g.waiting == nil {
		g.waiting = &gathering[In, Out]{done: make(chan struct{})}
	}
	group := g.waiting
	index := len(group.ins)
	group.ins = append(group.ins, in)
	g.mu.Unlock()

	if index == 0 {
		g.turn.Lock()
		g.mu.Lock()
		g.waiting = nil
		g.mu.Unlock()
		group.outs = make([]Out, len(group.ins))
		all(group.ins, group.outs)
		g.turn.Unlock()
		close(group.done)
	}
	<-group.done
	return group.outs[index]
}
