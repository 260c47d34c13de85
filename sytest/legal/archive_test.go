package legal_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// slowStart is a proxy that holds up an archive's first page until the archive has next asked for exports.
type slowStart struct {
	*httptest.Server
	connected, held, disconnected atomic.Bool
}

func newSlowStart(t *testing.T, s *rig.Server) *slowStart {
	target, err := url.Parse(s.URL)
	require.NoError(t, err)
	p, proxy, asked := new(slowStart), httputil.NewSingleHostReverseProxy(target), make(chan struct{})
	release := sync.OnceFunc(func() { close(asked) })
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == spec.SocketPath:
			p.connected.Store(true)
			defer p.disconnected.Store(true)
		case r.URL.Path == spec.ListArchiveRequests.Path:
			if p.held.Load() {
				release()
			}
		case p.connected.Load(): // It cannot open the page without this.
			p.held.Store(true)
			<-asked
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { release(); p.Close() })
	return p
}

func TestAnArchiveAcknowledgesNothingBeforeItsFirstPage(t *testing.T) {
	t.Parallel()
	f := startFirm(t, rig.SQLite)
	proxy := newSlowStart(t, f.Server)
	archive := f.MustProfile(t, "legal", proxy.URL)
	f.run(archive, "device", "archive", "on")
	f.run("bob", "room", "create", "sealed", "--class", "c3")
	f.run("bob", "room", "add", "sealed", "legal")
	f.run("bob", "send", "sealed", "on the first page")
	f.hold("m", "bob")
	device := f.MustClient(t, archive).With(sdk.Options{HTTP: &http.Client{Transport: f.Transport()}})
	unacknowledged := func() []spec.Event { return rig.MustCall(t, device, spec.Sync, &spec.SyncQuery{}).Events }
	require.NotEmpty(t, unacknowledged())

	rig.MustRunRole(t, "--profile", f.Profile(archive), "legal", "archive")
	rig.Eventually(t, "the page is acknowledged", func() bool {
		require.False(t, proxy.disconnected.Load(), "the archive lost its socket")
		return len(unacknowledged()) == 0
	})
	require.True(t, proxy.held.Load(), "the page was not held up")
	require.Equal(t, []string{"on the first page"}, f.export("m", "jsonl").bodies(t))
}
