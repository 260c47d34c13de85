package account

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/identity"
	"parley/internal/store"
	"parley/internal/store/storetest"
	"parley/spec"
)

func TestAPageOfPeopleSortsNobody(t *testing.T) {
	plan := storetest.Planner(t, identity.Schema, Schema)(accountsAfter, "", 101)
	require.Contains(t, plan, "INDEX people_by_home (home=? AND owner=? AND handle>?)")
	require.NotContains(t, plan, "TEMP B-TREE")
}

func TestASearchForPeopleGoesOnPastOneRead(t *testing.T) {
	storetest.Each(t, []store.Migration{identity.Schema, Schema}, func(t *testing.T, db *store.DB) {
		require.NoError(t, db.Commit(t.Context(), store.Exec(`
			WITH RECURSIVE numbers (n) AS (SELECT 1000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 3499)
			INSERT INTO people SELECT 'p' || n, 'h' || n, CASE WHEN n % 1000 = 1 THEN 'Émile' ELSE '' END, FALSE, FALSE, FALSE, 0, 0, 0, '', '', '' FROM numbers`)))
		for query, want := range map[spec.PageQuery][]string{
			{Limit: 2}:                                 {"h1000", "h1001", "next: h1001"},
			{Limit: 2, After: "h3497"}:                 {"h3498", "h3499", "next: "},
			{Limit: 2, Query: "émile"}:                 {"h1001", "h2001", "next: h2001"},
			{Limit: 2, Query: "émile", After: "h2001"}: {"h3001", "next: "},
		} {
			page, err := Page(t.Context(), db, query)
			require.NoError(t, err)
			var got []string
			for _, person := range page.People {
				got = append(got, person.Handle)
			}
			require.Equal(t, want, append(got, "next: "+page.Next))
		}
	})
}
