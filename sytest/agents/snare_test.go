package agents_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

// snare is a proxy that can hold one exchange at an edge, and then lose it.
type snare struct {
	*httptest.Server
	armed   atomic.Pointer[edge]
	caught  chan string // what was held, if it was a request
	release chan struct{}
	asked   atomic.Int64 // how often for a turn
}

func newSnare(t *testing.T, s *rig.Server) *snare {
	target, err := url.Parse(s.URL)
	require.NoError(t, err)
	p := &snare{caught: make(chan string, 1), release: make(chan struct{})}
	proxy := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:    &http.Transport{DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ModifyResponse: func(r *http.Response) error {
			if r.StatusCode == http.StatusSwitchingProtocols {
				r.Body = snaredSocket{r.Body.(io.ReadWriteCloser), p}
			} else if p.hold(r.Request.URL.Path, true, nil) {
				return io.ErrUnexpectedEOF
			}
			return nil
		},
	}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == spec.StartTurn.Path {
			p.asked.Add(1)
		}
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); p.hold(r.URL.Path, false, body) {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { close(p.release); p.Close() })
	return p
}

// hold reports whether an exchange is the one awaited, once the test lets it go.
func (p *snare) hold(path string, reply bool, body []byte) bool {
	at := p.armed.Load()
	if at == nil || at.reply != reply || !strings.HasSuffix(path, at.path) || !p.armed.CompareAndSwap(at, nil) {
		return false
	}
	p.caught <- string(body)
	<-p.release
	return true
}

type snaredSocket struct {
	io.ReadWriteCloser
	snare *snare
}

func (s snaredSocket) Read(data []byte) (int, error) {
	n, err := s.ReadWriteCloser.Read(data)
	if bytes.Contains(data[:n], []byte(`"mentions"`)) && s.snare.hold(spec.SocketPath, true, nil) ||
		bytes.Contains(data[:n], []byte(spec.MessageDelete)) && s.snare.hold(deletionOnItsWay.path, true, nil) {
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}
