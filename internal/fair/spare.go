package fair

import (
	"runtime"
	"sync"
)

var spare struct {
	sync.Mutex
	users, usual int
}

// SpareProcessor gives Go's scheduler one more processor until release, for work that keeps one busy.
//
// The scheduler looks at the network when a processor has nothing to do, and otherwise every 10 ms.
// On a small machine, long work and the collector would take them all, and a request would wait
// that long. With one to spare it is seen at once, and the kernel shares out the cores.
func SpareProcessor() (release func()) {
	useSpare(1)
	return func() { useSpare(-1) }
}

func useSpare(change int) {
	spare.Lock()
	defer spare.Unlock()
	if spare.users == 0 {
		spare.usual = runtime.GOMAXPROCS(0)
	}
	spare.users += change
	runtime.GOMAXPROCS(spare.usual + min(spare.users, 1))
}
