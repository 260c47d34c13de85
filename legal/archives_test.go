package legal

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/identity"
)

func TestAnArchiveMemberIsSaidToBeLateOnlyOnceItIs(t *testing.T) {
	archive := &identity.Caller{HarnessName: "vault"}
	require.NotContains(t, awaiting(archive, archivePatience/2).Error(), "not answered")
	require.ErrorContains(t, awaiting(archive, archivePatience), `has not answered from the device "vault"`)
}
