package rooms_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"parley/spec"
	"parley/sytest/rig"
)

func TestSearchFindsTheSameBeforeAndAfterIndexing(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob := s.alice, s.bob
		a, b := alice.create("a", bob), alice.create("b", bob)
		old := alice.say(a, "budget draft")
		var noon time.Time
		rig.Eventually(t, "the server's clock to move", func() bool {
			noon = bob.event(b, bob.do(b, spec.Message, nobody, text("tick"))).Time
			return noon.After(alice.event(a, old).Time)
		})
		bob.say(b, "Budget für die Straße")
		alice.say(b, "明日の会議は東京です")
		alice.say(b, "Привет, МИР")
		alice.do(a, spec.MessageEdit, on(old), text("budget final"))
		alice.say(alice.create("secret"), "budget secret")
		alice.sayAll(a, numbered("filler ", 300))

		for range 3 { // scanned, indexed, and for a member of many rooms
			for query, want := range map[spec.SearchQuery][]string{
				{Text: "budget"}:               {"budget final", "Budget für die Straße"},
				{Text: "budget", Limit: 1}:     {"budget final", "Budget für die Straße"},
				{Text: "budget", Room: b}:      {"Budget für die Straße"},
				{Text: "budget", From: bob.id}: {"Budget für die Straße"},
				{Text: "budget", After: noon}:  {"Budget für die Straße"},
				{Text: "budget", Before: noon}: {"budget final"},
				{Text: "STRASSE fur"}:          {"Budget für die Straße"},
				{Text: `"final budget"`}:       nil,
				{Text: "draft"}:                nil,
				{Text: "会議"}:                   {"明日の会議は東京です"},
				{Text: "京東"}:                   nil,
				{Text: "мир"}:                  {"Привет, МИР"},
				{Text: `' OR 1 -- NEAR(" &`}:   nil,
			} {
				equal(t, string(spec.MustEncode(query)), bob.search(query), want)
			}
			found := bob.search(spec.SearchQuery{Text: "filler", Limit: 170})
			slices.Reverse(found)
			equal(t, "all pages", found, numbered("filler ", 300))
			alice.settled()
			for range 20 {
				bob.create("more")
			}
		}
		for _, found := range call(bob, spec.Search, spec.SearchQuery{Text: "budget"}).Events {
			equal(t, "a result", found, bob.event(found.RoomID, found.EventID))
		}
		equal(t, "its author", alice.search(spec.SearchQuery{Text: "secret"}), []string{"budget secret"})
		refused(t, tryCall(bob, spec.Search, spec.SearchQuery{Text: "?!"}), spec.InvalidRequest)
		refused(t, tryCall(bob, spec.Search, spec.SearchQuery{Text: strings.Repeat("a ", spec.MaxQueryBytes)}), spec.TooLarge)
	})
}

func TestNoMessageTextIsStoredInClear(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		// A room's name is stored in clear, which shows that the search below can find text.
		room := s.alice.create("plantedname")
		message := s.alice.say(room, "zebrafish")
		s.alice.do(room, spec.MessageEdit, on(message), text("quagmire"))
		s.alice.do(room, spec.ReactionAdd, on(message), spec.ReactionContent{Emoji: "🏳️‍🌈"})
		s.alice.settled()
		equal(t, "indexed", s.alice.search(spec.SearchQuery{Text: "quagmire"}), []string{"quagmire"})
		stored := s.MustReadStorage(t)
		for word, want := range map[string]bool{"plantedname": true, "zebrafish": false, "quagmire": false, "🏳️‍🌈": false} {
			equal(t, word, bytes.Contains(stored, []byte(word)), want)
		}
	})
}
