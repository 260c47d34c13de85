package peers_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

// host is a demo whose partners the test plays.
type host struct {
	*rig.Server
	admin *sdk.Client
}

func startHost(t *testing.T, db rig.Database) host {
	server := rig.MustStart(t, rig.Options{Database: db, Domain: "host.test", People: []string{"alice", "bob"}})
	return host{server, server.MustAdmin(t)}
}

func (h host) link(t *testing.T) *rig.Partner {
	t.Helper()
	p := rig.MustPartner(t, spec.RandomName()+".test")
	p.MustLink(t, h.Server)
	return p
}

func (h host) show(t *testing.T, p *rig.Partner) spec.Peer {
	t.Helper()
	return rig.MustCall(t, h.admin, spec.GetPeer, of(p))
}

func of(p *rig.Partner) *spec.OfPeer { return &spec.OfPeer{Domain: p.Card.Domain} }

func add(t *testing.T, admin *sdk.Client, peer spec.NewPeer) error {
	_, err := sdk.Call(t.Context(), admin, spec.AddPeer, &spec.WithBody[spec.NewPeer]{Body: peer})
	return err
}

func ping(t *testing.T, p *rig.Partner) error {
	_, err := rig.CallAs(t.Context(), p, spec.PingPartner, &spec.Ping{})
	return err
}

// testLink returns what failed of a connection test.
func testLink(t *testing.T, admin *sdk.Client, domain string) error {
	t.Helper()
	test := rig.MustCall(t, admin, spec.TestPeer, &spec.OfPeer{Domain: domain})
	if test.Outbound.OK && test.Inbound.OK {
		return nil
	}
	return errors.New("outbound: " + test.Outbound.Error + "; inbound: " + test.Inbound.Error)
}

func mustFail(t *testing.T, what string, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("%s: got %v, want %q", what, err, cause)
	}
}

func writeFile(t *testing.T, folder, name, text string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
