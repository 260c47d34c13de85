package files_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestQuotas(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		o := newOffice(t, rig.Options{
			Database: db, People: []string{"alice", "bob", "carol", "legal"},
			Config: "[files]\nmax_size = '700 B'\nperson_quota = '1 kB'\ndomain_quota = '1.5kB'",
		})
		refused := func(c *sdk.Client, size int, code spec.Code, cause string) {
			t.Helper()
			_, err := c.Upload(t.Context(), o.room, sdk.FileOf("noise.bin", []byte(noise(size))))
			rig.MustBeRefused(t, "an upload", err, code, cause)
		}
		refused(o.alice, 701, spec.TooLarge, "up to 700 B")
		sent := o.send(t, "noise.bin", noise(700))
		refused(o.alice, 301, spec.QuotaExceeded, "300 B is left")
		reserved := o.reserve(t, "key", noise(300))
		refused(o.alice, 1, spec.QuotaExceeded, "0 B is left")
		refused(o.bob, 501, spec.QuotaExceeded, "the server has no room")
		rig.MustCall(t, o.alice, spec.CancelUpload, &spec.OfArtifact{Artifact: reserved.ArtifactID})
		rig.MustUpload(t, o.bob, o.room, "noise.bin", noise(700))

		// A hold keeps the file, and its sender's quota does not give that away.
		var hold struct {
			ID string `json:"hold_id"`
		}
		decode(t, o.MustCLI(t, "legal", "legal", "hold", "place", "--matter", "Acme", "--custodian", "alice", "--json"), &hold)
		objects := objectsOf(t, o.Server, sent)
		o.deleteMessageOf(t, sent)
		rig.Eventually(t, "the purge has spared the message", func() bool { return len(column(t, o.Server, `SELECT CAST(room AS TEXT) FROM spared`)) > 0 })
		mustBeUnavailable(t, o.alice, sent, spec.NotFound)
		again := o.send(t, "noise.bin", noise(700))
		require.Contains(t, folderOf(o.Server).paths(t), objects[0])
		// Nor need anyone wait for the purge.
		refused(o.bob, 101, spec.QuotaExceeded, "the server has no room")
		o.deleteMessageOf(t, again)
		o.send(t, "noise.bin", noise(700))

		o.MustCLI(t, "legal", "legal", "hold", "release", hold.ID, "Settled")
		mustLoseObjects(t, folderOf(o.Server), objects)
		rig.Eventually(t, "the erased files are no longer counted", func() bool {
			return column(t, o.Server, `SELECT CAST(bytes AS TEXT) FROM artifact_usage WHERE payer = ''`)[0] == "1400"
		})
	})
}
