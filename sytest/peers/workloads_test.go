package peers_test

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestAGatewayRunsByHandUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		address, credential := rig.FreeAddress(), filepath.Join(t.TempDir(), "gateway.json")
		server := rig.MustStart(t, rig.Options{Database: db, Config: fmt.Sprintf("external_roles = ['partner-gateway']\n[federation]\npublic_url = 'http://%s'", address)})
		h := host{server, server.MustAdmin(t)}
		create := []string{"workload", "new", "partner-gateway", h.URL, "--out", credential, "--json"}
		var workload spec.Workload
		require.NoError(t, json.Unmarshal([]byte(h.MustCLI(t, "nobody", create...)), &workload))
		rig.MustExit(t, h.CLI(t, "nobody", create...), 1, "exists")

		run := []string{"gateway", "partner", "--credential", credential, "--listen", address}
		register := []string{"workload", "register", "partner-gateway", "--json", "--", workload.Thumbprint}
		rig.MustExit(t, rig.Run(t, rig.Command(t.Context(), run...)), 1, "parley workload register")
		require.NoError(t, json.Unmarshal([]byte(h.MustCLI(t, "alice", register...)), &workload))
		rig.MustRunRole(t, run...)
		p := h.link(t)
		require.NoError(t, ping(t, p))
		if all := rig.MustCall(t, h.admin, spec.ListWorkloads, nil).Workloads; len(all) != 1 || all[0] != workload {
			t.Errorf("the workloads are %+v, and only %+v was registered", all, workload)
		}

		_, err := sdk.Call(t.Context(), h.MustEnrol(t, "alice").With(sdk.Options{}), spec.RevokeWorkload, &spec.ByID{ID: workload.ID})
		rig.MustBeRefused(t, "revoking without a passkey", err, spec.ApprovalPending, "partner-gateway")
		h.MustCLI(t, "alice", "workload", "revoke", workload.ID)
		rig.MustBeRefused(t, "a call through a revoked gateway", ping(t, p), spec.Unavailable, "behind this gateway")
		rig.MustExit(t, h.CLI(t, "alice", register...), 1, "registered before")
		for _, action := range []string{"workload.register", "workload.revoke"} {
			if records := rig.MustAudit(t, h.admin, action); len(records) != 1 || records[0].Resource != workload.Thumbprint {
				t.Errorf("the records of %s are %+v", action, records)
			}
		}
	})
}

// twice sends each request again, proof and all, and returns the second answer.
type twice struct{}

func (twice) RoundTrip(r *http.Request) (*http.Response, error) {
	first, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	first.Body.Close()
	return http.DefaultTransport.RoundTrip(r)
}

func TestAWorkloadHasOnlyItsRole(t *testing.T) {
	t.Parallel()
	server := rig.MustStart(t, rig.Options{Config: "[rates.anonymous]\nper_second = 0.001\nburst = 30"})
	admin := server.MustAdmin(t)
	gateway, credential := rig.MustWorkload(t, admin, spec.RolePartnerGateway, sdk.Options{RetryFor: sdk.NoRetry})
	for range 100 {
		rig.MustCall(t, gateway, spec.GetAllowlist, nil)
	}
	_, err := sdk.Call(t.Context(), gateway.With(sdk.Options{HTTP: &http.Client{Transport: twice{}}}), spec.GetAllowlist, nil)
	rig.MustBeRefused(t, "a proof used twice", err, spec.InvalidProof, "already used")
	_, err = gateway.Stream(t.Context(), http.MethodGet, spec.ListPeers.Path, nil, nil)
	rig.MustBeRefused(t, "a person's route", err, spec.Unauthenticated, "")

	scanner, _ := rig.MustWorkload(t, admin, spec.RoleScanner, sdk.Options{})
	_, err = sdk.Call(t.Context(), scanner, spec.GetAllowlist, nil)
	rig.MustBeRefused(t, "another role's route", err, spec.Forbidden, "partner-gateway")
	if denials := rig.MustAudit(t, admin, "workload.call"); len(denials) != 1 || denials[0].Details["role"] != string(spec.RoleScanner) {
		t.Errorf("the audit log has %+v", denials)
	}
	credential.Role = spec.RoleScanner
	path := writeFile(t, t.TempDir(), "key.json", string(spec.MustEncode(credential)))
	rig.MustExit(t, rig.Run(t, rig.Command(t.Context(), "gateway", "partner", "--credential", path)), 1, `is for the role "scanner"`)
}

func TestAGatewayThatCannotListenSaysWhy(t *testing.T) {
	t.Parallel()
	var taken net.Listener
	rig.Eventually(t, "the test has a port", func() bool {
		taken, _ = net.Listen("tcp", rig.FreeAddress())
		return taken != nil
	})
	admin := rig.MustStart(t, rig.Options{Config: fmt.Sprintf("[federation]\nlisten = %q", taken.Addr())}).MustAdmin(t)
	export := func() error {
		_, err := sdk.Call(t.Context(), admin, spec.ExportPeerFile, nil)
		return err
	}
	rig.MustBeRefused(t, "an export", export(), spec.Unavailable, "address already in use")
	taken.Close()
	rig.Eventually(t, "the gateway has the port", func() bool { return export() == nil })
}
