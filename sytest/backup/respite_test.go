package backup_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/sytest/rig"
)

func TestRetentionWaitsForLostHolds(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{People: []string{"alice"}})
	s.MustCLI(t, "alice", "room", "create", "plans")
	s.MustCLI(t, "alice", "send", "plans", "evidence")
	s.MustCLI(t, "alice", "retention", "set", "30d")
	s.MustRestore(t, s.MustBackUp(t), rig.SQLite)
	restartAfter := func(statement string) (logged int) {
		require.NoError(t, s.Stop())
		s.MustSQL(t, statement)
		logged = len(s.Log())
		s.MustRestart(t)
		return logged
	}

	logged := restartAfter(`UPDATE log SET time = time - 40 * 86400000; UPDATE retention SET due_at = due_at - 40 * 86400000`)
	rig.Eventually(t, "retention's turn comes", func() bool { return strings.Contains(s.Log()[logged:], "retention is paused") })
	assert.Equal(t, []string{"evidence"}, said(t, s, "alice", "plans"))

	restartAfter(`UPDATE domain SET restored_at = restored_at - 8 * 86400000`)
	rig.Eventually(t, "the message expires", func() bool { return len(said(t, s, "alice", "plans")) == 0 })
}
