package rooms_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// The server keeps such a device's rights between its connections.
func TestADeviceWithManyRoomsReturnsToWhatHasChanged(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob := s.alice, s.bob
		stays, leaves, joins := alice.create("stays", bob), alice.create("leaves", bob), alice.create("joins")
		for range 40 {
			bob.create("more")
		}
		cursor := call(bob, spec.ListRooms, spec.Empty{}).Cursor
		// visit returns the messages that bob has missed, and then those that he is handed live.
		visit := func() []string {
			events := make(chan spec.Event, 100)
			socket, err := bob.Connect(t.Context(), sdk.SocketOptions{Since: cursor, OnSync: func(page *spec.SyncPage) error {
				for _, event := range page.Events {
					events <- event
				}
				return nil
			}})
			require.NoError(t, err)
			alice.say(leaves, "in leaves")
			alice.say(joins, "in joins")
			alice.say(stays, "end")
			got := until(t, events, "end")
			alice.say(stays, "last") // A page need not have the rooms in the order of those sends.
			got = append(got, until(t, events, "last")...)
			require.NoError(t, socket.Close())
			cursor = socket.Cursor()
			rig.Eventually(t, "the socket to close", func() bool { return call(alice, spec.GetStatus, spec.Empty{}).Sockets == 0 })
			return slices.Sorted(slices.Values(rig.Messages(got)))
		}
		equal(t, "at first", visit(), []string{"end", "in leaves", "last"})
		alice.say(stays, "missed")
		equal(t, "after a message", visit(), []string{"end", "in leaves", "last", "missed"})
		alice.do(leaves, spec.MemberRemove, about(bob), nil)
		equal(t, "after a removal", visit(), []string{"end", "last"})
		alice.do(joins, spec.MemberAdd, about(bob), nil)
		equal(t, "after an addition", visit(), []string{"end", "in joins", "last"})
	})
}

func TestSearchGoesFarBackAndPassesOverOtherRooms(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob := s.alice, s.bob
		shared, hers := alice.create("shared", bob), alice.create("hers")
		alice.say(shared, "word, first")
		alice.say(shared, "word, second")
		alice.sayAll(hers, slices.Repeat([]string{"word"}, 33_000)) // PostgreSQL's index has eras of 32,768.
		alice.say(shared, "word, third")
		want := []string{"word, third", "word, second", "word, first"}
		alice.settled()
		equal(t, "by naming his room", bob.search(spec.SearchQuery{Text: "word", Limit: 2}), want)
		for range 100 {
			bob.create("more")
		}
		equal(t, "with too many to name", bob.search(spec.SearchQuery{Text: "word", Limit: 2}), want)
	})
}
