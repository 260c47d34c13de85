package oidc

import (
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
)

func TestWhichClaimsVouchForAnAddress(t *testing.T) {
	for text, want := range map[string]bool{
		`{"email_verified":true}`: true, `{"email_verified":"true"}`: true, `{"xms_edov":true}`: true, `{"xms_edov":"1"}`: true,
		`{}`: false, `{"email_verified":"false"}`: false, `{"xms_edov":false}`: false, `{"xms_edov":"0"}`: false, `{"xms_edov":{}}`: false,
		`{"email_verified":false,"xms_edov":true}`: false,
	} {
		var c claims
		require.NoError(t, json.Unmarshal([]byte(text), &c))
		require.Equal(t, want, c.verified(), text)
	}
}
