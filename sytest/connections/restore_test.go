package connections

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/mockproviders"
	"parley/sytest/rig"
)

func TestAnEffectThatWasPreparedInABackupIsNeverSent(t *testing.T) {
	t.Parallel()
	o := newOffice(t, rig.Options{Config: "external_roles = ['" + string(spec.RoleEffectWorker) + "']\n"}, (*mockproviders.Mock).Config)
	p := o.hire(t)
	p.connect("github", "github:issue.comment")
	call := p.reserve(p.lease(allowing("github:issue.comment")), comment("Once"))
	o.MustRestore(t, o.MustBackUp(t), rig.SQLite)
	o.MustCLI(t, "alice", "admin", "readmit", "--all")
	var err error
	p.client, err = rig.Enrol(t.Context(), o.URL, p.passkey)
	require.NoError(t, err)
	p.await(call, spec.EffectUnknown)
	require.Equal(t, spec.ConnectionLapsed, p.connections()[0].State)
}
