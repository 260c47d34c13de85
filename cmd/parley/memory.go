package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	pacePeriod = 500 * time.Millisecond
	// A process that allocates so much in a period is busy, and one that allocates so little is idle.
	busyBytes, idleBytes = 16 << 20, 512 << 10
	// headroomBytes is the least garbage that a busy process lets gather between collections.
	headroomBytes = 48 << 20
	// spareBytes is the least that is worth a collection to an idle one.
	spareBytes = 2 << 20
)

// heap is what the runtime says of its memory, in bytes.
type heap struct {
	allocated uint64 // ever
	live      uint64 // at the last collection
	held      uint64 // objects, live or not, and free pages that the system has not been given
}

func readHeap() heap {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	return heap{samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64() + samples[3].Value.Uint64()}
}

// pace says how the collector is to run after a period, and whether to give memory back now.
func pace(before, now heap) (percent int, giveBack bool) {
	allocated := now.allocated - before.allocated
	if allocated >= busyBytes { // The runtime scales its least heap, of 4 MiB, by the percentage too.
		return int(max(100, 100*headroomBytes/max(now.live, 4<<20))), false
	}
	return 100, allocated <= idleBytes && now.held >= now.live+max(spareBytes, now.live/4)
}

// paceCollector suits the collector to a small heap and work that comes in bursts. Left alone, it runs
// dozens of times a second under load, and keeps a burst's pages for minutes. GOGC overrides it.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	before, set := readHeap(), 100
	for range time.Tick(pacePeriod) {
		now := readHeap()
		percent, giveBack := pace(before, now)
		if percent != set { // Setting it stops the world.
			debug.SetGCPercent(percent)
		}
		if giveBack {
			debug.FreeOSMemory()
		}
		before, set = now, percent
	}
}
