package legal

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"parley/legal/bundle"
	"parley/roomserver"
	"parley/spec"
)

// In an encrypted room a task's texts are sealed with a key of their own, which travels as a
// message does. So they open in an export exactly when the room's messages do.

func sealedText(entry *bundle.Entry) (spec.TaskText, bool) {
	if entry.Parsed == nil || entry.Parsed.Class == spec.Managed || !entry.Parsed.Type.InCustody() {
		return spec.TaskText{}, false
	}
	var text spec.TaskText
	err := json.Unmarshal(entry.Payload, &text)
	return text, err == nil && len(text.Sealed) > 0
}

func (g *gatherer) openTasks(ctx context.Context, d *bundle.Document, view *roomserver.HeldView) error {
	keys, ids := map[int64]*bundle.Entry{}, map[int64]spec.TaskID{} // by the assignment's seq
	assignment := func(entry *bundle.Entry) int64 { return cmp.Or(entry.Parsed.Target.Seq(), entry.Seq) }
	for i := range d.Entries {
		if _, sealed := sealedText(&d.Entries[i]); !sealed || keys[assignment(&d.Entries[i])] != nil {
			continue
		}
		key, err := view.Follower(ctx, assignment(&d.Entries[i]), spec.TaskKey)
		if err != nil {
			return err
		} else if key == nil || key.Payload == nil {
			continue
		}
		assigner, err := g.Directory.Find(ctx, string(key.Actor.Author()))
		if err != nil {
			return err
		}
		seq := assignment(&d.Entries[i])
		keys[seq], ids[seq] = new(entryOf(key)), spec.TaskIDOf(d.Room, assigner.Address(), key.Key)
	}
	err := g.openEntries(ctx, d.Room, slices.SortedFunc(maps.Values(keys), func(a, b *bundle.Entry) int { return cmp.Compare(a.Seq, b.Seq) }))
	for i := range d.Entries {
		entry := &d.Entries[i]
		if text, sealed := sealedText(entry); sealed && keys[assignment(entry)] != nil {
			key, _ := base64.StdEncoding.DecodeString(spec.BodyOf(keys[assignment(entry)].Opened)) // A wrong one opens nothing.
			author := spec.Address(d.People[entry.Parsed.Actor.Author()].Address)
			if plain, opens := text.Unseal(key, spec.TaskTextBinding(ids[assignment(entry)], entry.Parsed.Type, author)); opens {
				entry.Opened, entry.Omitted = plain, ""
			}
		}
	}
	return err
}
