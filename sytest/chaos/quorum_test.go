package chaos

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/store"
	"parley/sytest/rig"
)

// open returns a store that requires a standby. Nothing watches that, so each answer is the commit's own.
func (d *database) open(hosts string) *store.DB {
	db, err := store.OpenPostgres(d.t.Context(), d.urlOf(hosts))
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = db.Close() })
	persist(d.t, "a standby confirms", func() (any, error) { return nil, db.Cluster.RequireStandby(d.t.Context(), `SELECT 0`) })
	return db
}

func TestQuorumsAndTimelines(t *testing.T) {
	t.Parallel()
	d, ctx := startDatabase(t), t.Context()
	// PostgreSQL then waits for no standby, and so Parley's own check is all that stands.
	for _, statement := range []string{"ALTER ROLE parley SET synchronous_commit = local", "CREATE TABLE notes (n INT)", "GRANT ALL ON notes TO parley"} {
		_, err := d.query(d.primary, statement)
		require.NoError(t, err)
	}
	d.copyTo(d.third, d.primary.address)
	db := d.open(d.primary.address)
	commit := func(db *store.DB) error { return db.Commit(ctx, store.Exec(`INSERT INTO notes VALUES (1)`)) }
	confirms := func(quorum string) {
		d.waitFor(quorum)
		rig.Eventually(t, quorum+" confirms", func() bool {
			inForce, _ := store.One(ctx, db, store.Value[string], `SHOW synchronous_standby_names`)
			return inForce == quorum && commit(db) == nil
		})
	}

	confirms("FIRST 2 (*)")
	confirms("ANY 2 (*)")
	d.primary.standbys.frozen.Store(true)
	require.ErrorIs(t, commit(db), store.ErrNoStandby, "one of two lags")
	confirms("ANY 1 (*)")
	d.primary.standbys.frozen.Store(false)

	d.third.crash()
	for _, quorum := range []string{"ANY 2 (*)", "first 2(*)", "2 (*)", "", "nobody"} {
		confirms(`FIRST 1 ("a2(", *)`)
		d.waitFor(quorum)
		rig.Eventually(t, fmt.Sprintf("%q does not confirm", quorum), func() bool { return errors.Is(commit(db), store.ErrNoStandby) })
	}

	t.Log("a deposed primary that has kept a standby is refused by whoever has seen its successor")
	d.start(d.third)
	confirms("ANY 2 (*)")
	confirms("ANY 1 (*)")
	d.promote(d.standby)
	fourth := &node{folder: filepath.Join(d.folder, "3"), address: rig.FreeAddress()}
	defer fourth.crash()
	d.copyTo(fourth, d.standby.address)
	d.awaitStandbyOf(d.standby)
	informed := d.open(d.standby.address + "," + d.primary.address)
	rig.Eventually(t, "the successor is in use", func() bool {
		err := informed.Cluster.RequireStandby(ctx, `SELECT 0`) // It connects afresh.
		port, _ := store.One(ctx, informed, store.Value[string], `SHOW port`)
		return err == nil && strings.HasSuffix(d.standby.address, ":"+port)
	})
	d.standby.crash()
	confirms("ANY 1 (*)")
	rig.Eventually(t, "the old timeline is refused", func() bool {
		err := commit(informed)
		require.Error(t, err)
		return errors.Is(err, store.ErrNoStandby) && strings.Contains(err.Error(), "deposed")
	})
}
