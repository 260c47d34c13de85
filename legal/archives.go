package legal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/legal/bundle"
	"parley/spec"
)

// awaited is a request that an archive member has not finished answering.
type awaited struct {
	spec.ArchiveRequest
	archive *identity.Caller
}

// awaitedBy lists what a planned export still needs. A request shows what is held,
// so it goes only to an archive whose person may export the matter.
func (s *Service) awaitedBy(ctx context.Context, e *export, scope *bundle.Scope) (open []awaited, err error) {
	for _, room := range scope.Rooms {
		if room.Class != spec.Sealed || e.KeepSealed {
			continue
		}
		request := spec.ArchiveRequest{Export: e.ExportID, Room: room.RoomID, Ranges: room.Ranges()}
		archives, archivesErr := s.Archives(ctx, room.RoomID)
		finished, finishedErr := store.List(ctx, s.db, store.Value[spec.HarnessID], `SELECT harness FROM legal_archives_heard WHERE export = $1 AND room = $2`, e.ExportID, room.RoomID)
		if err := errors.Join(archivesErr, finishedErr); err != nil {
			return nil, err
		}
		for _, harness := range slices.DeleteFunc(archives, func(id spec.HarnessID) bool { return slices.Contains(finished, id) }) {
			archive, err := s.Directory.Caller(ctx, harness)
			if err == nil {
				_, err = s.findExport(ctx, archive, e.ExportID)
			}
			if err == nil && s.Directory.Allows(archive, exporting) {
				open = append(open, awaited{request, archive})
			} else if err != nil && !lasting(err) {
				return nil, err
			}
		}
	}
	return open, nil
}

// archivePatience is ample for an archive member that is running to notice a request.
const archivePatience = 30 * time.Second

// awaitArchives refuses, for now, while an archive member has yet to answer.
func (s *Service) awaitArchives(ctx context.Context, e *export, scope *bundle.Scope) error {
	open, err := s.awaitedBy(ctx, e, scope)
	if err != nil || len(open) == 0 {
		return err
	}
	return awaiting(open[0].archive, s.Ledger.Now().Sub(e.RequestedAt))
}

// awaiting suggests that something is wrong only once an archive member is late.
func awaiting(archive *identity.Caller, waited time.Duration) error {
	if waited < archivePatience {
		return spec.Errorf(spec.Unavailable, "the text of sealed rooms comes from the archive member @%s", archive.Person.Handle)
	}
	return spec.Errorf(spec.Unavailable,
		"the archive member @%s has not answered from the device %q; check that 'parley legal archive' is running there, or export with sealed rooms left encrypted",
		archive.Person.Handle, archive.HarnessName)
}

func (s *Service) requestsFor(ctx context.Context, caller *identity.Caller) (requests []spec.ArchiveRequest, err error) {
	running, err := s.exports(ctx, `NOT swept AND state = 'running' AND scope IS NOT NULL`)
	for _, e := range running {
		scope, _, err := s.scopeOf(ctx, e.ExportID)
		if err != nil {
			return nil, err
		}
		open, err := s.awaitedBy(ctx, e, scope)
		if err != nil {
			return nil, err
		}
		for _, request := range open {
			if request.archive.Harness.ID == caller.Harness.ID {
				requests = append(requests, request.ArchiveRequest)
			}
		}
	}
	return requests, err
}

// ListArchiveRequests tells an archive member what approved exports need of it.
func (s *Service) ListArchiveRequests(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (list spec.ArchiveRequests, err error) {
	if err = s.Directory.Check(ctx, caller, exporting); err == nil {
		list.Requests, err = s.requestsFor(ctx, caller)
	}
	return list, err
}

// AnswerArchiveRequest keeps plaintext for an export, encrypted, until the export is written.
func (s *Service) AnswerArchiveRequest(ctx context.Context, caller *identity.Caller, in *spec.WithBody[spec.ArchiveAnswer]) (spec.Empty, error) {
	answer := in.Body
	open, err := s.ListArchiveRequests(ctx, caller, nil)
	if err != nil {
		return spec.Empty{}, err
	}
	if !slices.ContainsFunc(open.Requests, func(r spec.ArchiveRequest) bool { return r.Export == answer.Export && r.Room == answer.Room }) {
		return spec.Empty{}, errNotAsked
	}
	return spec.Empty{}, s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.Directory.Authorize(tx, caller, exporting)
		if err != nil {
			return err
		}
		e, err := s.loadExport(tx.Context(), answer.Export)
		if err != nil || e.State != spec.ExportRunning {
			return errors.Join(err, errNotAsked)
		}
		s.newAct(record, "legal.export.open", e.Matter, map[string]string{
			"export": e.ExportID, "room": string(answer.Room), "events": fmt.Sprint(len(answer.Openings)), "device": caller.HarnessName,
		}).record(tx, e.ExportID)
		for _, opening := range answer.Openings {
			tx.Write(`INSERT INTO legal_openings VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
				e.ExportID, answer.Room, opening.Event.Seq(), s.cipherFor(e.ExportID, answer.Room, opening.Event).Seal(opening.Content))
		}
		if answer.Last {
			tx.Write(`INSERT INTO legal_archives_heard VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, e.ExportID, answer.Room, caller.Harness.ID)
		}
		return nil
	})
}

var errNotAsked = spec.Errorf(spec.Conflict, "no export is waiting for this device's archive of this room")

// openSealed is the [Opener] of sealed rooms. An answer about another event does not decrypt.
func (s *Service) openSealed(ctx context.Context, e *spec.Export, room spec.RoomID, entries []*bundle.Entry) error {
	bySeq := map[int64]*bundle.Entry{}
	for _, entry := range entries {
		bySeq[entry.Seq] = entry
	}
	return s.db.Each(ctx, `SELECT seq, content FROM legal_openings WHERE export = $1 AND room = $2 AND seq BETWEEN $3 AND $4`,
		[]any{e.ExportID, room, entries[0].Seq, entries[len(entries)-1].Seq}, func(row store.Row) error {
			var seq int64
			var sealed []byte
			err := row.Scan(&seq, &sealed)
			if entry := bySeq[seq]; entry != nil {
				entry.Opened, _ = s.cipherFor(e.ExportID, room, entry.ID).Open(sealed)
			}
			return err
		})
}
