package egress_test

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/gateway/egress"
)

const publicIP = "1.2.3.4"

// Go reads its proxy from the environment once, so it is set before any test.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"HTTPS_PROXY": "http://a.example.com:80", "NO_PROXY": "", "no_proxy": ""} {
		_ = os.Setenv(name, value)
	}
	m.Run()
}

// world is a made-up network. Whatever address the guard dials, the connection goes to the test's own loopback server.
type world struct {
	policy  egress.Policy
	mu      sync.Mutex
	names   map[string][]string
	dialled []string
}

func newWorld(t *testing.T, handler http.HandlerFunc) *world {
	secure, plain := httptest.NewUnstartedServer(handler), httptest.NewServer(handler)
	secure.TLS = &tls.Config{ClientAuth: tls.RequestClientCert, MinVersion: tls.VersionTLS12}
	secure.StartTLS()
	t.Cleanup(secure.Close)
	t.Cleanup(plain.Close)
	w := &world{names: map[string][]string{"example.com": {publicIP}, "a.example.com": {publicIP}, "inside.example.com": {"10.0.0.5"}, "localhost": {"127.0.0.1"}}}
	w.policy = egress.Policy{
		TLS: secure.Client().Transport.(*http.Transport).TLSClientConfig,
		Resolve: func(_ context.Context, _, host string) (ips []netip.Addr, _ error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			for _, ip := range w.names[host] {
				ips = append(ips, netip.MustParseAddr(ip))
			}
			return ips, nil
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.dialled = append(w.dialled, address)
			server := secure
			if strings.HasSuffix(address, ":80") {
				server = plain
			}
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		},
	}
	return w
}

func (w *world) client(o egress.Options) *http.Client { return egress.New(w.policy).Client(o) }

func fetch(c *http.Client, method, url string) (string, error) {
	request, err := http.NewRequestWithContext(context.Background(), method, url, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("X-Own", "own")
	request.Close = true
	response, err := c.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// echo redirects to ?to=, or says which credentials it was shown.
func echo(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		return
	}
	_, _ = io.WriteString(w, "ok"+r.Header.Get("X-Key")+r.Header.Get("X-Own"))
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		_, _ = io.WriteString(w, "certificate")
	}
}

func TestOnlyPublicAddressesAreDialled(t *testing.T) {
	w := newWorld(t, echo)
	c := w.client(egress.Options{})
	for _, ip := range []string{"127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.0.1", "100.64.0.1", "224.0.0.1",
		"::1", "::", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"} {
		w.names["example.com"] = []string{ip}
		for _, host := range []string{"example.com", net.JoinHostPort(ip, "443")} {
			_, err := fetch(c, "GET", "https://"+host)
			require.ErrorIs(t, err, egress.ErrForbidden, ip)
			require.ErrorIs(t, err, egress.ErrUnsent, ip)
		}
	}
	w.names["example.com"] = []string{"10.0.0.5", publicIP}
	for _, url := range []string{"http://example.com", "ftp://example.com", "https://user:secret@example.com"} {
		_, err := fetch(c, "GET", url)
		require.ErrorIs(t, err, egress.ErrForbidden, url)
	}
	require.Empty(t, w.dialled)
	_, err := fetch(c, "GET", "https://example.com")
	require.NoError(t, err)
	require.Equal(t, []string{publicIP + ":443"}, w.dialled)
}

func TestEachConnectionIsCheckedAgain(t *testing.T) {
	w := newWorld(t, echo)
	c := w.client(egress.Options{})
	_, err := fetch(c, "GET", "https://example.com")
	require.NoError(t, err)
	w.names["example.com"] = []string{"127.0.0.1"}
	_, err = fetch(c, "GET", "https://example.com")
	require.ErrorIs(t, err, egress.ErrForbidden)
	require.Len(t, w.dialled, 1)
}

func TestEachRedirectIsCheckedAgain(t *testing.T) {
	w := newWorld(t, echo)
	c := w.client(egress.Options{Redirects: 2})
	for _, to := range []string{"https://inside.example.com", "https://10.0.0.5", "http://example.com", "/?to=/?to=/"} {
		_, err := fetch(c, "GET", "https://example.com/?to="+to)
		require.ErrorIs(t, err, egress.ErrForbidden, to)
	}
	require.NotContains(t, w.dialled, "10.0.0.5:443")
	body, err := fetch(c, "GET", "https://example.com/?to=https://a.example.com")
	require.NoError(t, err)
	require.Equal(t, "ok", body)
	body, err = fetch(c, "POST", "https://example.com/?to=https://a.example.com")
	require.NoError(t, err)
	require.Empty(t, body, "a POST was redirected")
}

func TestAnOperatorOpensPrivateNetworks(t *testing.T) {
	w := newWorld(t, echo)
	w.policy.Private = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")}
	listed := w.client(egress.Options{})
	w.policy.Private, w.policy.NoPublic = egress.LoopbackOnly().Private, true
	demo := w.client(egress.Options{})
	for c, urls := range map[*http.Client]map[string]bool{
		listed: {"https://inside.example.com": true, "https://example.com": true, "http://inside.example.com": false, "https://10.0.1.5": false},
		demo:   {"http://localhost": true, "http://127.0.0.1": true, "https://example.com": false, "https://" + publicIP: false, "https://10.0.0.5": false},
	} {
		for url, allowed := range urls {
			_, err := fetch(c, "GET", url)
			require.Equal(t, allowed, err == nil, "%s: %v", url, err)
			require.Equal(t, !allowed, errors.Is(err, egress.ErrForbidden), url)
		}
	}
}

func TestTheEnvironmentsProxyIsIgnored(t *testing.T) {
	proxy, err := http.ProxyFromEnvironment(httptest.NewRequestWithContext(t.Context(), "GET", "https://example.com", nil))
	require.NoError(t, err)
	require.NotNil(t, proxy, "an ordinary client would use it")
	w := newWorld(t, echo)
	_, err = fetch(w.client(egress.Options{}), "GET", "https://example.com")
	require.NoError(t, err)
	require.Equal(t, []string{publicIP + ":443"}, w.dialled)
}

func TestACredentialStaysWithItsOrigin(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	c := newWorld(t, echo).client(egress.Options{Redirects: 1, Credential: egress.Credential{
		Origin: "https://EXAMPLE.com:443/agent", Header: http.Header{"X-Key": {"key"}}, Certificate: &donor.TLS.Certificates[0],
	}})
	for url, want := range map[string]string{
		"https://example.com":                              "okkeyowncertificate",
		"https://example.com/?to=/moved":                   "okkeyowncertificate",
		"https://a.example.com":                            "okown",
		"https://example.com:8443":                         "okown",
		"https://example.com/?to=https://a.example.com":    "ok",
		"https://example.com/?to=https://example.com:8443": "ok",
	} {
		body, err := fetch(c, "GET", url)
		require.NoError(t, err)
		require.Equal(t, want, body, url)
	}
}

func TestResponsesAreBounded(t *testing.T) {
	w := newWorld(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/zeros":
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			_, _ = packed.Write(make([]byte, 1<<20))
			_ = packed.Close()
		case "/stall":
			w.(http.Flusher).Flush()
			<-t.Context().Done() // Returning when the client hangs up could still complete the answer.
		case "/drop":
			panic(http.ErrAbortHandler)
		}
	})
	_, err := fetch(w.client(egress.Options{MaxBytes: 1 << 20}), "GET", "https://example.com/zeros")
	require.NoError(t, err)
	_, err = fetch(w.client(egress.Options{MaxBytes: 1<<20 - 1}), "GET", "https://example.com/zeros")
	require.ErrorAs(t, err, new(*http.MaxBytesError))
	_, err = fetch(w.client(egress.Options{Timeout: 200 * time.Millisecond}), "GET", "https://example.com/stall")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = fetch(w.client(egress.Options{}), "POST", "https://example.com/drop")
	require.Error(t, err)
	require.NotErrorIs(t, err, egress.ErrUnsent)
}
