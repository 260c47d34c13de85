package failures_test

import (
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestPartnersCatchUpThroughAGatewayThatReplacesARevokedOne(t *testing.T) {
	t.Parallel()
	var gateway atomic.Pointer[url.URL]
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(gateway.Load()) }})
	t.Cleanup(front.Close)
	host := newOffice(t, rig.Options{Domain: "host.test", Config: fmt.Sprintf("external_roles = ['partner-gateway']\n[federation]\npublic_url = %q", front.URL)})
	runGateway := func() {
		address := rig.FreeAddress()
		rig.MustRunRole(t, "gateway", "partner", "--credential", rig.MustCredential(t, host.alice, spec.RolePartnerGateway), "--listen", address)
		gateway.Store(&url.URL{Scheme: "http", Host: address})
	}
	runGateway()
	partner := rig.MustStartDomains(t, rig.Options{People: []string{"carol"}})[0]
	require.NoError(t, rig.Link(t.Context(), host.Server, partner.Server))
	carol := partner.MustClient(t, "carol")
	rig.MustAdmit(t, host.alice, host.room, carol)
	bothRead := func(want ...string) {
		t.Helper()
		rig.Eventually(t, fmt.Sprint("both domains have ", want), func() bool {
			return slices.Equal(said(t, host.bob, host.room), want) && slices.Equal(said(t, carol, host.room), want)
		})
	}
	rig.MustSubmit(t, carol, host.room, sdk.Message("before"))
	bothRead("before")

	rig.MustCall(t, host.alice, spec.RevokeWorkload, &spec.ByID{ID: rig.MustCall(t, host.alice, spec.ListWorkloads, nil).Workloads[0].ID})
	require.Equal(t, spec.Forwarding, rig.MustSubmit(t, carol, host.room, sdk.Message("from outside")).State)
	rig.MustSubmit(t, host.bob, host.room, sdk.Message("from inside"))
	require.Equal(t, []string{"before", "from inside"}, said(t, host.alice, host.room))

	runGateway()
	bothRead("before", "from inside", "from outside")
	_, err := carol.VerifyRoom(t.Context(), host.room)
	require.NoError(t, err)
}
