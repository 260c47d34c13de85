package serve

import (
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyConnectionsWithoutARequestAreClosed(t *testing.T) {
	spare, _ := net.Pipe()
	used, _ := net.Pipe()
	var u unused
	u.note(spare, http.StateNew)
	u.note(used, http.StateNew)
	u.note(used, http.StateActive)
	u.close()
	assert.ErrorIs(t, spare.SetDeadline(time.Time{}), io.ErrClosedPipe)
	assert.NoError(t, used.SetDeadline(time.Time{}))
}
