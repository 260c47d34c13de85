package tools

import (
	"fmt"
	"sync"

	"parley/spec"
)

// writes makes the idempotency keys that a model cannot. A key stands for "the nth
// time that this work does exactly this", and n moves on only when a call's outcome is
// known. So a write can be repeated on purpose, but not after its answer was lost, and
// not by a second attempt at the same task.
type writes struct {
	scope string

	mu   sync.Mutex
	done map[spec.Hash]int
}

func (w *writes) key(request spec.Hash) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return spec.ResultDigest(fmt.Appendf(nil, "%s\n%s\n%d", w.scope, request, w.done[request])).String()
}

func (w *writes) settle(request spec.Hash) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.done[request]++
}
