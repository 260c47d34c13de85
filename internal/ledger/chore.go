package ledger

import (
	"slices"
	"sync/atomic"
)

// Chore is background work of which there is none until a commit makes some. It spares an idle server the query.
type Chore struct{ resting atomic.Bool }

// NewChore returns one that is due at first, and after each command that names any of ids as changed.
// With no ids, any change makes it due. Call it before the ledger runs.
func NewChore(l *Ledger, ids ...string) *Chore {
	c := new(Chore)
	concerns := func(id string) bool { return len(ids) == 0 || slices.Contains(ids, id) }
	l.Observe(func(commit Commit) {
		if commit.Foreign || slices.ContainsFunc(commit.Changed, concerns) {
			c.resting.Store(false)
		}
	})
	return c
}

// Do runs step if the chore is due. It stays due if step fails, or leaves it unfinished.
func (c *Chore) Do(step func() (unfinished bool, err error)) (unfinished bool, err error) {
	if c.resting.Swap(true) {
		return false, nil
	}
	if unfinished, err = step(); unfinished || err != nil {
		c.resting.Store(false)
	}
	return unfinished, err
}
