package main

import (
	"os"
	"runtime"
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

// judge says how a period went, and whether to give memory back now.
func judge(before, now heap) (busy, giveBack bool) {
	allocated := now.allocated - before.allocated
	return allocated >= busyBytes, allocated <= idleBytes && now.held >= now.live+max(spareBytes, now.live/4)
}

// percentFor returns the collector's setting. The runtime scales its least heap, of 4 MiB, by it too.
func percentFor(busy bool, live uint64) int {
	if !busy {
		return 100
	}
	return int(max(100, 100*headroomBytes/max(live, 4<<20)))
}

// paceCollector suits the collector to a small heap and work that comes in bursts. Left alone, it runs
// dozens of times a second under load, and keeps a burst's pages for minutes. GOGC overrides it.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	before, busy, set := readHeap(), false, 100
	for periods, collected := time.Tick(pacePeriod), nextCollection(); ; {
		select {
		case <-collected: // A percentage that suited a small heap would let a growing one balloon.
			collected = nextCollection()
		case <-periods:
			now := readHeap()
			wasBusy, giveBack := judge(before, now)
			if before, busy = now, wasBusy; giveBack {
				debug.FreeOSMemory()
			}
		}
		if percent := percentFor(busy, readHeap().live); max(percent, set) > min(percent, set)*5/4 || !busy && set != percent {
			set = percent
			debug.SetGCPercent(percent) // It stops the world, so small changes wait.
		}
	}
}

func nextCollection() <-chan struct{} {
	collected := make(chan struct{})
	runtime.AddCleanup(new(*int), func(collected chan struct{}) { close(collected) }, collected)
	return collected
}
