package serve

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/homeserver/config"
)

func FuzzAClientCannotChooseItsAddress(f *testing.F) {
	f.Add("10.0.0.2, [2001:db8::1]:80,unknown")
	proxy := &config.Proxy{Trusted: make([]config.Network, 1)}
	require.NoError(f, proxy.Trusted[0].UnmarshalText([]byte("10.0.0.0/8")))
	inside, client := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("192.0.2.1")
	f.Fuzz(func(t *testing.T, claimed string) {
		require.Equal(t, client, clientOf(proxy, inside, []string{claimed + ", " + client.String()}))
		require.Equal(t, client, clientOf(proxy, client, []string{claimed}))
		require.True(t, clientOf(proxy, inside, []string{claimed}).IsValid())
	})
}
