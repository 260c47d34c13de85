package tasks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/store/storetest"
	"parley/roomserver"
	"parley/spec"
)

func TestAPageReadsNoMoreHistoryThanItShows(t *testing.T) {
	planOf, caller := storetest.Planner(t, ledger.Schema, identity.Schema, roomserver.Schema, Schema), &identity.Caller{}
	for query, index := range map[spec.TaskQuery]string{
		{}:                                  "INDEX tasks_by_(assigner|recipient) ",
		{Status: "finished", After: "1 t_"}: "INDEX tasks_by_(assigner|recipient) ",
		{Status: "open"}:                    "INDEX open_tasks_by_(assigner|recipient) ",
		{Status: "open", Role: "recipient"}: "INDEX open_tasks_by_recipient ",
		{Waiting: "me"}:                     "INDEX open_tasks_by_(assigner|recipient) ",
		{Waiting: "them"}:                   "INDEX open_tasks_by_(assigner|recipient) ",
		{Room: "r"}:                         "INDEX tasks_by_room ",
		{Room: "r", Status: "open"}:         "INDEX open_tasks_by_room ",
		{Source: "e"}:                       "INDEX tasks_by_source ",
		{Prefix: "t_a"}:                     "PRIMARY KEY ",
	} {
		filters, err := listing(caller, &query)
		require.NoError(t, err)
		for _, f := range filters {
			plan := planOf(selectListed+f.where, f.args...)
			require.Regexp(t, "SEARCH b USING "+index, plan, "%+v", query)
			require.Equal(t, query.Prefix != "", strings.Contains(plan, "ORDER BY"), "%+v\n%s", query, plan)
		}
	}
	f := filterFor(caller)
	f.and(f.openOnEitherSide())
	require.Regexp(t, "(?s)open_tasks_by_assigner .*open_tasks_by_recipient ", planOf(selectListed+f.where, f.args...))
}
