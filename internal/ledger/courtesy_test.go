package ledger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestLongWorkRestsOnlyWhileEventsKeepComing(t *testing.T) {
	assert.Equal(t, 20*time.Millisecond, restAfter(10*time.Millisecond, time.Millisecond))
	assert.Zero(t, restAfter(10*time.Millisecond, time.Minute), "nobody is sending")
}
