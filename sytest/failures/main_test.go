// Package failures_test breaks one part of a domain at a time. Each test finds the work in its
// named held state, shows that nothing took the broken part's place, and then mends it.
package failures_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

// office is a server with metrics, and a room of two people, of whom alice administers.
type office struct {
	*rig.Server
	alice, bob *sdk.Client
	room       spec.RoomID
}

func newOffice(t *testing.T, options rig.Options) office {
	options.Config, options.People = "metrics_listen = '127.0.0.1:0'\n"+options.Config, []string{"alice", "bob"}
	s := rig.MustStart(t, options)
	o := office{Server: s, alice: s.MustClient(t, "alice"), bob: s.MustClient(t, "bob")}
	o.room = rig.MustCreateRoom(t, "work", o.alice, o.bob)
	return o
}

// awaitHeld waits until the operator's metric has so much in a state.
func (o office) awaitHeld(t *testing.T, state string, count int) {
	t.Helper()
	line := fmt.Sprintf("\nparley_held{state=%q} %d\n", state, count)
	rig.Eventually(t, strings.TrimSpace(line), func() bool { return strings.Contains(o.MustScrape(t), line) })
}

// diagnosis returns what the doctor finds in one check.
func (o office) diagnosis(t *testing.T, check string) string {
	t.Helper()
	var found string
	for _, d := range rig.MustCall(t, o.alice, spec.GetCheckup, nil).Checks {
		if d.Check == check {
			found += string(d.Severity) + ": " + d.Detail
		}
	}
	return found
}

func said(t *testing.T, reader *sdk.Client, room spec.RoomID) []string {
	t.Helper()
	return rig.Messages(rig.MustHistory(t, reader, room))
}

func TestEachRowOfTheManualNamesTestsThatExist(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/failures.md")
	require.NoError(t, err)
	_, table, _ := strings.Cut(string(page), "---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	require.NotEmpty(t, table)
	named := regexp.MustCompile(`\[(\w+)\]\((\.\./[\w/]+_test\.go)\)`)
	for row := range strings.Lines(table) {
		links := named.FindAllStringSubmatch(row, -1)
		require.NotEmpty(t, links, "no test is named for %s", row)
		for _, link := range links {
			source, err := os.ReadFile(filepath.Join("../../docs", link[2]))
			require.NoError(t, err)
			require.True(t, strings.Contains(string(source), "\nfunc "+link[1]+"("), "%s is not in %s", link[1], link[2])
		}
	}
}
