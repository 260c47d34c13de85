package main

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheCollectorFollowsTheLoad(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		now      heap
		percent  int
		giveBack bool
	}{
		"busy, with a small heap":     {heap{allocated: 100 * mib, live: 8 * mib, held: 16 * mib}, 600, false},
		"busy, before any collection": {heap{allocated: 100 * mib}, 1200, false},
		"busy, with a large heap":     {heap{allocated: 100 * mib, live: 200 * mib, held: 400 * mib}, 100, false},
		"lightly used":                {heap{allocated: 2 * mib, live: 8 * mib, held: 40 * mib}, 100, false},
		"idle after a burst":          {heap{live: 8 * mib, held: 40 * mib}, 100, true},
		"idle, with little to give":   {heap{live: 200 * mib, held: 210 * mib}, 100, false},
	} {
		busy, giveBack := judge(heap{}, c.now)
		assert.Equal(t, c.percent, percentFor(busy, c.now.live), name)
		assert.Equal(t, c.giveBack, giveBack, name)
	}
	assert.NotZero(t, readHeap().held, "the runtime knows the metrics' names")
}

func TestACollectionIsNoticed(t *testing.T) {
	collected := nextCollection()
	runtime.GC()
	_, open := <-collected
	assert.False(t, open)
}
