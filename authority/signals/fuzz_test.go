package signals

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzASignalIsOursAndRecent(f *testing.F) {
	f.Add([]byte(`{"iss": "idp", "aud": ["us"], "jti": "1", "iat": 1900000000, "sub_id": {"identifiers": [{"email": "a@b.example"}]}, "events": {"e": {}}}`))
	transmitter, now := &Transmitter{Issuer: "idp", Audience: "us"}, time.Unix(1_900_000_000, 0)
	f.Fuzz(func(t *testing.T, payload []byte) {
		signal, err := transmitter.read(payload, now)
		if err != nil {
			require.IsType(t, &fault{}, err)
			return
		}
		require.Equal(t, "idp", signal.Issuer)
		require.Contains(t, signal.Audience, "us")
		require.InDelta(t, now.Unix(), int64(*signal.IssuedAt), maxAge.Seconds())
	})
}
