package roomserver_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/authority/testdomain"
	"parley/internal/identity"
	"parley/roomserver"
	"parley/spec"
)

func TestARememberedMessageIsQuotedOnlyByThoseWhoSeeIt(t *testing.T) {
	testdomain.Each(t, roomserver.PurgeSchema, func(t *testing.T, d *testdomain.Domain) {
		ctx, server := t.Context(), d.Start(t, func(*testdomain.Server) {})
		alice, bob := server.Person(t, "alice"), server.Person(t, "bob")
		found := func(name string) spec.RoomID {
			room, err := server.Rooms.Found(ctx, alice, name, spec.RoomSettings{Name: name, Kind: spec.KindRoom})
			require.NoError(t, err)
			return room.RoomID
		}
		submit := func(who *identity.Caller, room spec.RoomID, sent spec.Submission) (spec.EventID, error) {
			sent.Key = spec.RandomName()
			receipt, err := server.Rooms.Submit(ctx, who, &spec.ToRoom[spec.Submission]{Room: room, Body: sent})
			return receipt.EventID, err
		}
		quote := func(who *identity.Caller, room spec.RoomID, quoted spec.EventID) (spec.EventID, error) {
			return submit(who, room, spec.Submission{Type: spec.Message, Refs: spec.Refs{ReplyTo: quoted}, Content: spec.MustEncode(spec.TextContent{Body: "yes"})})
		}
		must := func(id spec.EventID, err error) spec.EventID {
			require.NoError(t, err)
			return id
		}
		missing := func(_ spec.EventID, err error) { require.Equal(t, spec.NotFound, spec.CodeOf(err), err) }

		room, other := found("plans"), found("other")
		loaded := must(quote(alice, room, ""))
		must(submit(alice, room, spec.Submission{Type: spec.MemberAdd, Refs: spec.Refs{Subject: bob.Person.ID}}))
		missing(quote(bob, room, loaded))
		remembered := must(quote(alice, room, loaded))
		missing(quote(bob, room, loaded))
		missing(quote(alice, other, remembered))
		must(quote(bob, room, remembered))
	})
}
