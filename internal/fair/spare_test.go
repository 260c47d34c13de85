package fair

import (
	"runtime"
	"testing"
)

func TestOneSpareProcessorLastsUntilTheLastRelease(t *testing.T) {
	usual := runtime.GOMAXPROCS(0)
	first, second := SpareProcessor(), SpareProcessor()
	for i, release := range []func(){first, second} {
		if now := runtime.GOMAXPROCS(0); now != usual+1 {
			t.Errorf("after %d releases there are %d processors, and usually %d", i, now, usual)
		}
		release()
	}
	if now := runtime.GOMAXPROCS(0); now != usual {
		t.Errorf("%d processors are left, and usually there are %d", now, usual)
	}
}
