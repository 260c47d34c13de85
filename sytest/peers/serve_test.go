package peers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestRealDomainsLinkOnlyOverTLS(t *testing.T) {
	t.Parallel()
	type domain struct {
		*rig.Server
		owner                 *sdk.Client
		certificate, settings string
	}
	start := func(name string, db rig.Database) (d domain) {
		var key string
		d.certificate, key, _ = rig.MustSelfSign(t, "localhost")
		d.Server = rig.MustStart(t, rig.Options{Serve: true, Domain: name, Database: db, Files: map[string]string{"cert.pem": d.certificate, "key.pem": key}})
		d.owner = d.MustFound(t, d.Transport())
		_, err := sdk.Call(t.Context(), d.owner, spec.ExportPeerFile, nil)
		rig.MustBeRefused(t, "an export without settings", err, spec.Conflict, "give [federation] a listen address")

		gateway := rig.FreeAddress()
		d.settings = fmt.Sprintf("[federation]\nlisten = %q\npublic_url = %q\ncert_file = 'cert.pem'\nkey_file = 'key.pem'\nincident_contact = 'security@%s'\n",
			gateway, strings.Replace(gateway, "127.0.0.1", "https://localhost", 1), name)
		return d
	}
	restart := func(d domain, more string) {
		writeFile(t, d.DataDir, "parley.toml", d.settings+more)
		d.MustRestart(t)
	}
	fileOf := func(admin *sdk.Client) spec.NewPeer {
		file := rig.MustCall(t, admin, spec.ExportPeerFile, nil)
		return spec.NewPeer{File: file.File, Fingerprint: file.Fingerprint}
	}
	a, b := start("a.test", rig.SQLite), start("b.test", rig.Postgres)
	writeFile(t, a.DataDir, "partners.pem", b.certificate)
	writeFile(t, b.DataDir, "partners.pem", a.certificate)
	restart(a, "ca_file = 'partners.pem'\nclasses = ['c3', 'c1']")
	restart(b, "")
	require.NoError(t, add(t, a.owner, fileOf(b.owner)))
	require.NoError(t, add(t, b.owner, fileOf(a.owner)))
	mustFail(t, "b does not trust a's certificate", testLink(t, b.owner, "a.test"), "unknown authority")
	restart(b, "ca_file = 'partners.pem'")
	require.NoError(t, testLink(t, b.owner, "a.test"))
	if peer := rig.MustCall(t, b.owner, spec.GetPeer, &spec.OfPeer{Domain: "a.test"}); fmt.Sprint(peer.Classes) != "[c1 c3]" || peer.RevocationContact != "security@a.test" {
		t.Errorf("b knows a as %+v", peer)
	}

	demo := rig.MustPartner(t, "demo.test")
	rig.MustBeRefused(t, "a demo", add(t, a.owner, demo.NewPeer()), spec.InvalidRequest, "is a demo")
	demo.Card.Demo = false
	rig.MustBeRefused(t, "a gateway without TLS", add(t, a.owner, demo.NewPeer()), spec.InvalidRequest, "https://")
	_, credential := rig.MustWorkload(t, a.owner, spec.RolePartnerGateway, sdk.Options{})
	byHand := rig.Command(t.Context(), "gateway", "partner", "--listen", "127.0.0.1:0", "--credential", writeFile(t, t.TempDir(), "key.json", string(spec.MustEncode(credential))))
	rig.MustExit(t, rig.Run(t, byHand), 1, "needs --cert-file")

	for cause, settings := range map[string]string{
		"set public_url":        "[federation]",
		"set incident_contact":  strings.Replace(a.settings, "incident_contact", "#", 1),
		"a fixed port":          strings.Replace(a.settings, "listen", "listen = ':0' #", 1),
		"connect only by TLS":   strings.Replace(a.settings, "cert_file", "#", 1),
		"must start with https": strings.Replace(a.settings, "https", "http", 1),
		"one or more of c1":     a.settings + "classes = []",
		"no PEM certificate":    a.settings + "ca_file = 'key.pem'",
		"not one of":            "external_roles = ['gateway']",
	} {
		writeFile(t, a.DataDir, "parley.toml", settings)
		rig.MustExit(t, rig.Run(t, rig.Command(t.Context(), "check", "--data", a.DataDir)), 1, cause)
	}
	writeFile(t, a.DataDir, "parley.toml", a.settings)
	rig.MustExit(t, rig.Run(t, rig.Command(t.Context(), "check", "--data", a.DataDir)), 0, "policies:")
}
