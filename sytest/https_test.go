package sytest_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"testing"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

const (
	publicHost = "chat.example.test"
	publicURL  = "https://" + publicHost
)

// mustTalkOverHTTPS founds the domain at publicURL, and sends over HTTP and over a socket.
func mustTalkOverHTTPS(t *testing.T, server *rig.Server, transport *http.Transport) {
	t.Helper()
	defer transport.CloseIdleConnections()
	if server.URL != publicURL {
		t.Fatalf("the server is ready at %s", server.URL)
	}
	owner := server.MustFound(t, transport)
	room := rig.MustCreateRoom(t, "secure", owner)
	socket, err := owner.Connect(t.Context(), sdk.SocketOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	if _, err := socket.Submit(t.Context(), room, sdk.Message("hello")); err != nil {
		t.Fatal(err)
	}
	mustHoldOnly(t, owner, room, "hello")
	page := rig.MustDo(t, &http.Client{Transport: transport}, rig.NewRequest(t, nil, http.MethodGet, publicURL+"/signin", ""))
	if page.Status != http.StatusOK || page.Header.Get("Strict-Transport-Security") == "" {
		t.Errorf("the sign-in page came with %d and %v", page.Status, page.Header)
	}
}

func TestTLSFromFiles(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		certificate, key, trust := rig.MustSelfSign(t, publicHost)
		server := rig.MustStart(t, rig.Options{
			Serve: true, Database: db, Files: map[string]string{"cert.pem": certificate, "key.pem": key},
			Config: "public_url = '" + publicURL + "'\n[tls]\ncert_file = 'cert.pem'\nkey_file = 'key.pem'",
		})
		transport := server.Transport()
		transport.TLSClientConfig, transport.ForceAttemptHTTP2 = trust.Clone(), true
		mustTalkOverHTTPS(t, server, transport)

		connects := func(config *tls.Config) bool {
			conn, err := tls.Dial("tcp", server.Address, config)
			return err == nil && conn.Close() == nil
		}
		for version, want := range map[uint16]bool{tls.VersionTLS11: false, tls.VersionTLS12: true} {
			if trust.MinVersion, trust.MaxVersion = version, version; connects(trust) != want {
				t.Errorf("%s connects: %v", tls.VersionName(version), !want)
			}
		}

		certificate, key, trust = rig.MustSelfSign(t, publicHost)
		mustWriteFile(t, filepath.Join(server.DataDir, "cert.pem"), certificate)
		mustRefuseToStart(t, "does not match", "check", "--data", server.DataDir)
		mustWriteFile(t, filepath.Join(server.DataDir, "key.pem"), key)
		rig.Eventually(t, "the renewed certificate is served", func() bool { return connects(trust) })
	})
}

func TestBehindAProxy(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		const burst = 10
		settings := func(trusted string) string {
			return fmt.Sprintf("public_url = %q\n[proxy]\ntrusted = [%q]\n[rates.anonymous]\nper_second = 0.001\nburst = %d", publicURL, trusted, burst)
		}
		server := rig.MustStart(t, rig.Options{Serve: true, Database: db, Config: settings("127.0.0.1")})
		certificate, key, trust := rig.MustSelfSign(t, publicHost)
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			t.Fatal(err)
		}
		proxy := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.Address}))
		proxy.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
		proxy.StartTLS()
		defer proxy.Close()
		mustTalkOverHTTPS(t, server, &http.Transport{TLSClientConfig: trust, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, proxy.Listener.Addr().String())
		}})

		// From here on the test is the proxy. A client can add hops only before its own.
		from := func(hops string) error {
			request := rig.NewRequest(t, nil, http.MethodGet, "http://"+server.Address+"/v1/server", "")
			request.Header.Set("X-Forwarded-For", hops)
			return rig.MustDo(t, http.DefaultClient, request).Refusal()
		}
		for i := range burst {
			if err := from(fmt.Sprintf("127.0.1.%d, 127.0.0.2", i)); err != nil {
				t.Fatal(err)
			}
		}
		rig.MustBeRefused(t, "a client that claims other addresses", from("127.0.1.99, 127.0.0.2:4711, 127.0.0.1"), spec.RateLimited, "address")
		if err := from("127.0.0.2, 127.0.0.3"); err != nil {
			t.Errorf("another client behind the proxy: %v", err)
		}

		mustWriteFile(t, filepath.Join(server.DataDir, "parley.toml"), settings("127.0.0.9"))
		server.MustRestart(t)
		rig.MustBeRefused(t, "a request that passes the proxy by", from("127.0.0.9"), spec.Forbidden, "trusted proxies")
		if health := rig.MustGet(t, "http://"+server.Address+"/healthz"); health.Status != http.StatusOK {
			t.Errorf("/healthz answered %+v", health)
		}
	})
}
