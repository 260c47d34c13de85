package artifact

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"parley/internal/ledger"
	"parley/roomserver"
	"parley/roomserver/rules"
	"parley/spec"
)

// listed is a file in a transfer's manifest.
type listed struct {
	Artifact spec.ArtifactID `json:"id"`
	SHA256   string          `json:"sha256"`
	// Stays marks a file that the owner holds or does not have, and so cannot hand over.
	Stays bool `json:"stays,omitzero"`
}

// transferPart has nothing to adopt: a file's row comes with its message, and its bytes are fetched then.
func (s *Service) transferPart() roomserver.Part {
	return roomserver.Part{
		Name: "files", Read: s.listForTransfer, Check: s.checkArrived,
		Adopt: func(*roomserver.Change, jsontext.Value) error { return nil },
	}
}

func (s *Service) listForTransfer(ctx context.Context, view *roomserver.PartnerView) (jsontext.Value, error) {
	var list []listed
	for _, visible := range view.Ranges() {
		files, err := s.find(ctx, `room = $1 AND seq BETWEEN $2 AND $3
			AND EXISTS (SELECT 1 FROM log WHERE room = artifacts.room AND seq = artifacts.seq AND hidden <> $4) ORDER BY seq, id`,
			view.Room.Number, visible.From, visible.Until, int64(ledger.Deleted))
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			list = append(list, listed{f.ArtifactID, f.SHA256, !f.verified || f.state == spec.FileHeld})
		}
	}
	if list == nil {
		return nil, nil
	}
	return spec.MustEncode(list), nil
}

// checkArrived refuses a room until this domain has verified each file that is handed over.
func (s *Service) checkArrived(ctx context.Context, room rules.Room, part jsontext.Value) error {
	var list []listed
	if err := spec.Decode(part, &list); err != nil {
		return err
	}
	files, err := s.find(ctx, `room = $1 AND seq > 0`, room.Number)
	if err != nil {
		return err
	}
	here, awaited := map[spec.ArtifactID]*file{}, 0
	for _, f := range files {
		here[f.ArtifactID] = f
	}
	for _, entry := range list {
		switch f := here[entry.Artifact]; {
		case entry.Stays, f != nil && f.state == spec.FileErased:
		case f == nil: // Its message is on its way too.
			awaited++
		case f.SHA256 != entry.SHA256:
			return spec.Errorf(spec.Conflict, "the manifest has another digest for the file %s than its message has", f.ArtifactID)
		case f.reason == spec.HeldOverQuota, f.reason == spec.HeldMismatch:
			return spec.Errorf(spec.Conflict, "the file %s cannot be taken: %s", f.ArtifactID, spec.HoldReasons[f.reason])
		case !f.verified || f.damaged():
			awaited++
			err = cmp.Or(err, s.hurry(ctx, f))
		}
	}
	if err == nil && awaited > 0 {
		err = spec.Errorf(spec.Unavailable, "%d of the room's files are still being fetched", awaited)
	}
	return err
}
