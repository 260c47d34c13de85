package socket

import (
	"errors"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"parley/spec"
)

// crowd has sockets ask for a turn at the same moment, on a clock that is not real.
func crowd(t *testing.T, h *Handler, count int, stopping chan struct{}) (welcomed int, took time.Duration) {
	var turns atomic.Int64
	var waiting sync.WaitGroup
	start := time.Now()
	for range count {
		waiting.Go(func() {
			if err := (&conn{Handler: h, stopping: stopping}).awaitTurn(t.Context()); err == nil {
				turns.Add(1)
			} else if spec.CodeOf(err) != spec.Unavailable {
				t.Errorf("a socket was refused with %v", err)
			}
		})
	}
	waiting.Wait()
	return int(turns.Load()), time.Since(start).Round(time.Millisecond)
}

func TestSocketsAreWelcomedAtAPace(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // The race detector allows only so many goroutines.
	synctest.Test(t, func(t *testing.T) {
		h := &Handler{pace: newPace()}
		expect := func(what string, sending bool, count, want int, wantTook time.Duration, stopping chan struct{}) {
			t.Helper()
			if sending {
				h.pace.noteSend(time.Now())
			}
			if got, took := crowd(t, h, count, stopping); got != want || took != wantTook {
				t.Errorf("%s: %d were welcomed in %v, and not %d in %v", what, got, took, want, wantTook)
			}
			time.Sleep(2 * returnWithin)
		}
		full, gentle := int(onAllCores(fullPace)), int(onAllCores(gentlePace))
		expect("after a start", true, welcomeBurst+full, welcomeBurst+full, time.Second, nil)
		expect("a few", true, welcomeBurst, welcomeBurst, 0, nil)
		expect("beside senders", true, welcomeBurst+gentle, welcomeBurst+gentle, time.Second, nil)
		expect("with nobody sending", false, welcomeBurst+full, welcomeBurst+full, time.Second, nil)
		expect("too many", true, 11*gentle, welcomeBurst+10*gentle, helloTimeout, nil)

		const soon = time.Second + time.Microsecond
		stopping := make(chan struct{})
		time.AfterFunc(soon, func() { close(stopping) })
		expect("during a shutdown", true, 2*gentle, welcomeBurst+gentle, time.Second, stopping)
	})
}

func TestGoodbyesSpreadACrowdAndNotAFew(t *testing.T) {
	wait := func(i, count int) int64 {
		goodbye, _ := errors.AsType[*spec.Error](comeBackLater(i, count))
		return goodbye.RetryAfterMS
	}
	if wait(0, 1) != 0 {
		t.Errorf("the only socket is told to wait %d ms", wait(0, 1))
	}
	perSecond := int(onAllCores(fullPace))
	if apart := wait(perSecond, 10_000) - wait(0, 10_000); apart != 1000 {
		t.Errorf("a second's worth of sockets return over %d ms", apart)
	}
	if longest := wait(math.MaxInt32-1, math.MaxInt32); longest < 0 || longest > returnWithin.Milliseconds() {
		t.Errorf("the last of a vast crowd is told to wait %d ms", longest)
	}
}
